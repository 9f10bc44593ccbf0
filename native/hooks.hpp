// Kompute calls Vulkan through a table of function pointers. Wrapping a few entries closes its
// gaps without patching its sources.
#pragma once

#include <functional>
#include <string>
#include <vector>
#include <vulkan/vulkan.hpp>

namespace hooks {

// Receives the name of a failed VkResult, and must end the process: Kompute would carry on with
// a null handle, and an exception cannot pass through the noexcept calls that it makes.
using FailureHandler = std::function<void(const std::string&)>;

// The table serves every device, so later calls matter only if a new instance has filled it again.
void install(FailureHandler on_failure);

// Applied to the next pipeline that Kompute creates; 0 leaves the size to the driver.
inline uint32_t required_subgroup_size = 0;

// Likewise: the ids of its specialization constants, which Kompute numbers from 0.
inline std::vector<uint32_t> constant_ids;

// Likewise: what an earlier process left in that pipeline's cache. Afterwards, what is in it now.
inline std::string pipeline_cache;

// The set that Kompute allocated last. It keeps the handle private, and rebinding needs it.
inline vk::DescriptorSet latest_descriptor_set;

}  // namespace hooks
