// A chain of feature structures, given as data. Python has their types and names from vk.xml, so
// they may be newer than the headers that this is compiled with.
#pragma once

#include <cstring>
#include <map>
#include <vector>
#include <vulkan/vulkan.hpp>

using FeatureBits = std::map<uint32_t, std::vector<vk::Bool32>>;  // by structure type

class FeatureChain {
  public:
    // One of the structures must be VkPhysicalDeviceFeatures2.
    explicit FeatureChain(const FeatureBits& bits) : bits_(bits) {
        for (const auto& [type, members] : bits) {
            auto& block = blocks_[type];
            block.resize(2 + members.size() * sizeof(vk::Bool32) / sizeof(VkBaseOutStructure));
            block[0].sType = VkStructureType(type);
            std::memcpy(&block[1], members.data(), members.size() * sizeof(vk::Bool32));
        }
        auto* first = reinterpret_cast<VkBaseOutStructure*>(head());
        for (auto& [type, block] : blocks_)
            if (block.data() != first) block[0].pNext = std::exchange(first->pNext, block.data());
    }
    FeatureChain(const FeatureChain&) = delete;

    vk::PhysicalDeviceFeatures2* head() {
        auto& block = blocks_.at(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
        return reinterpret_cast<vk::PhysicalDeviceFeatures2*>(block.data());
    }

    FeatureBits supported_by(vk::PhysicalDevice physical) {
        physical.getFeatures2(head());
        for (auto& [type, members] : bits_)
            std::memcpy(members.data(), &blocks_[type][1], members.size() * sizeof(vk::Bool32));
        return bits_;
    }

  private:
    FeatureBits bits_;
    std::map<uint32_t, std::vector<VkBaseOutStructure>> blocks_;  // a header, then the bits
};
