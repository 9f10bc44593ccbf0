// The features that coopcheck reports and enables. One list serves both, so a feature that
// Python sees as present is always enabled. Robust buffer access is the exception: it hides
// overruns, so only a device that is opened for it has it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>
#include <vulkan/vulkan.hpp>

class Features {
  public:
    // Chains the structures of the extensions that the device has, with every bit clear.
    explicit Features(vk::PhysicalDevice physical) {
        for (const auto& extension : physical.enumerateDeviceExtensionProperties())
            offered_.insert(extension.extensionName.data());
        if (physical.getProperties().apiVersion < VK_API_VERSION_1_3) return;
        link(v11_);
        link(v12_);
        link(v13_);
        link(khr_, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
        link(nv2_, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
        link(bf16_, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
        link(fp8_, VK_EXT_SHADER_FLOAT8_EXTENSION_NAME);
    }
    Features(const Features&) = delete;

    static std::map<std::string, bool> supported(vk::PhysicalDevice physical) {
        Features features(physical);
        physical.getFeatures2(&features.chain);
        std::map<std::string, bool> result;
        for (const auto& [name, bit] : features.bits()) result[name] = *bit;
        return result;
    }

    std::map<std::string, vk::Bool32*> bits() {
#define BIT(structure, name) {#name, &structure.name}
        return {
            BIT(chain.features, robustBufferAccess),
            BIT(chain.features, shaderInt16),
            BIT(chain.features, shaderInt64),
            BIT(chain.features, shaderFloat64),
            BIT(v11_, storageBuffer16BitAccess),
            BIT(v11_, uniformAndStorageBuffer16BitAccess),
            BIT(v12_, storageBuffer8BitAccess),
            BIT(v12_, uniformAndStorageBuffer8BitAccess),
            BIT(v12_, shaderFloat16),
            BIT(v12_, shaderInt8),
            BIT(v12_, scalarBlockLayout),
            BIT(v12_, shaderSubgroupExtendedTypes),
            BIT(v12_, bufferDeviceAddress),
            BIT(v12_, vulkanMemoryModel),
            BIT(v12_, vulkanMemoryModelDeviceScope),
            BIT(v13_, subgroupSizeControl),
            BIT(v13_, computeFullSubgroups),
            BIT(v13_, shaderIntegerDotProduct),
            BIT(v13_, maintenance4),
            BIT(khr_, cooperativeMatrix),
            BIT(khr_, cooperativeMatrixRobustBufferAccess),
            BIT(nv2_, cooperativeMatrixWorkgroupScope),
            BIT(nv2_, cooperativeMatrixFlexibleDimensions),
            BIT(nv2_, cooperativeMatrixReductions),
            BIT(nv2_, cooperativeMatrixConversions),
            BIT(nv2_, cooperativeMatrixPerElementOperations),
            BIT(nv2_, cooperativeMatrixTensorAddressing),
            BIT(nv2_, cooperativeMatrixBlockLoads),
            BIT(bf16_, shaderBFloat16Type),
            BIT(bf16_, shaderBFloat16CooperativeMatrix),
            BIT(fp8_, shaderFloat8),
            BIT(fp8_, shaderFloat8CooperativeMatrix),
        };
#undef BIT
    }

    vk::PhysicalDeviceFeatures2 chain;
    std::vector<const char*> extensions;

  private:
    template <typename Structure>
    void link(Structure& structure, const char* extension = nullptr) {
        if (extension && !offered_.count(extension)) return;
        if (extension) extensions.push_back(extension);
        structure.pNext = chain.pNext;
        chain.pNext = &structure;
    }

    std::set<std::string> offered_;
    vk::PhysicalDeviceVulkan11Features v11_;
    vk::PhysicalDeviceVulkan12Features v12_;
    vk::PhysicalDeviceVulkan13Features v13_;
    vk::PhysicalDeviceCooperativeMatrixFeaturesKHR khr_;
    vk::PhysicalDeviceCooperativeMatrix2FeaturesNV nv2_;
    vk::PhysicalDeviceShaderBfloat16FeaturesKHR bf16_;
    vk::PhysicalDeviceShaderFloat8FeaturesEXT fp8_;
};
