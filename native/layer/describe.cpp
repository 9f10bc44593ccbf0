// A device, as far as the meaning of a shader depends on it.
#include <vulkan_features.hpp>

#include "device.hpp"

namespace {

void add_enabled(std::set<std::string>& names, VkStructureType type, const void* bits) {
    for (const auto& feature : VULKAN_FEATURES)
        if (feature.type == uint32_t(type) && static_cast<const VkBool32*>(bits)[feature.index])
            names.insert(feature.name);
}

std::set<std::string> enabled_features(const VkDeviceCreateInfo& info) {
    std::set<std::string> names;
    if (info.pEnabledFeatures)
        add_enabled(names, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, info.pEnabledFeatures);
    for (auto* each = static_cast<const VkBaseInStructure*>(info.pNext); each; each = each->pNext)
        add_enabled(names, each->sType, each + 1);
    return names;
}

}  // namespace

Json describe(VkPhysicalDevice physical, PFN_vkGetPhysicalDeviceProperties properties,
              PFN_vkGetPhysicalDeviceProperties2 more_properties, const VkDeviceCreateInfo& info) {
    VkPhysicalDeviceSubgroupSizeControlProperties sizes{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
    VkPhysicalDeviceDriverProperties driver{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceSubgroupProperties subgroups{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
    VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups};
    properties(physical, &all.properties);
    const uint32_t api = all.properties.apiVersion;
    if (api >= VK_API_VERSION_1_2) subgroups.pNext = &driver;
    if (api >= VK_API_VERSION_1_3) driver.pNext = &sizes;
    if (api >= VK_API_VERSION_1_1 && more_properties) more_properties(physical, &all);

    std::vector<uint32_t> subgroup_sizes;
    for (auto size = sizes.minSubgroupSize; size && size <= sizes.maxSubgroupSize; size *= 2)
        subgroup_sizes.push_back(size);
    const char* const types[] = {"Other", "IntegratedGpu", "DiscreteGpu", "VirtualGpu", "Cpu"};
    const auto& limits = all.properties.limits;
    const auto facts =
        Json()
            .add("name", all.properties.deviceName)
            .add("type", types[uint32_t(all.properties.deviceType) % std::size(types)])
            .add("api_version", std::array{VK_API_VERSION_MAJOR(api), VK_API_VERSION_MINOR(api),
                                           VK_API_VERSION_PATCH(api)})
            .add("driver", driver.driverName)
            .add("driver_info", driver.driverInfo)
            .add("subgroup_size", subgroups.subgroupSize)
            .add("subgroup_sizes", subgroup_sizes)
            .add("can_require_subgroup_size",
                 bool(sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT))
            .add("max_buffer_bytes", limits.maxStorageBufferRange)
            .add("max_groups", limits.maxComputeWorkGroupCount)
            .add("max_shared_bytes", limits.maxComputeSharedMemorySize)
            .add("max_invocations", limits.maxComputeWorkGroupInvocations)
            .add("max_push_bytes", limits.maxPushConstantsSize);
    return Json().add("info", facts).add("features", enabled_features(info));
}
