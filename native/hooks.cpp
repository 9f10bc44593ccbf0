#include "hooks.hpp"

#include <algorithm>
#include <cstdlib>

namespace hooks {
namespace {

using Table = vk::detail::DispatchLoaderDynamic;

Table driver;  // the entries as they were before wrapping
FailureHandler* fail = nullptr;  // never freed: it may hold a Python object

VkResult check(VkResult result) {
    if (result >= 0) return result;
    (*fail)(vk::to_string(vk::Result(result)));
    std::abort();
}

// Kompute ignores these results, so a lost device would look like success.
template <auto Entry, typename... Arguments>
VKAPI_ATTR VkResult VKAPI_CALL checked(Arguments... arguments) {
    return check((driver.*Entry)(arguments...));
}

template <auto... Entries>
void check_results(Table& table) {
    ((table.*Entries = checked<Entries>), ...);
}

// A decode callback receives a buffer reference, which needs these two flags. Every Vulkan 1.3
// device has bufferDeviceAddress.
VKAPI_ATTR VkResult VKAPI_CALL create_buffer(VkDevice device, const VkBufferCreateInfo* given,
                                             const VkAllocationCallbacks* allocator,
                                             VkBuffer* buffer) {
    auto info = *given;
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return check(driver.vkCreateBuffer(device, &info, allocator, buffer));
}

VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device, const VkMemoryAllocateInfo* given,
                                               const VkAllocationCallbacks* allocator,
                                               VkDeviceMemory* memory) {
    auto info = *given;
    const vk::MemoryAllocateFlagsInfo flags(vk::MemoryAllocateFlagBits::eDeviceAddress);
    info.pNext = &flags;
    return check(driver.vkAllocateMemory(device, &info, allocator, memory));
}

// Kompute flushes a range that is not aligned as the specification demands. Its memory is
// coherent, so no flush is needed.
VKAPI_ATTR VkResult VKAPI_CALL skip_flush(VkDevice, uint32_t, const VkMappedMemoryRange*) {
    return VK_SUCCESS;
}

// Kompute stages through the first host-visible type, which on a GPU is slow to read back from.
// Where a cached type exists, it is shown no other.
VKAPI_ATTR void VKAPI_CALL memory_properties(VkPhysicalDevice physical,
                                             VkPhysicalDeviceMemoryProperties* properties) {
    driver.vkGetPhysicalDeviceMemoryProperties(physical, properties);
    const auto is_cached = [](const VkMemoryType& type) {
        constexpr VkMemoryPropertyFlags wanted =
            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
        return (type.propertyFlags & wanted) == wanted;
    };
    const auto begin = properties->memoryTypes, end = begin + properties->memoryTypeCount;
    if (std::none_of(begin, end, is_cached)) return;
    for (auto type = begin; type != end; ++type)
        if (!is_cached(*type)) type->propertyFlags &= ~VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
}

// A Sequence records into one command buffer again and again, which needs this flag.
VKAPI_ATTR VkResult VKAPI_CALL create_command_pool(VkDevice device,
                                                   const VkCommandPoolCreateInfo* given,
                                                   const VkAllocationCallbacks* allocator,
                                                   VkCommandPool* pool) {
    auto info = *given;
    info.flags |= VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT;
    return check(driver.vkCreateCommandPool(device, &info, allocator, pool));
}

VKAPI_ATTR VkResult VKAPI_CALL allocate_set(VkDevice device, const VkDescriptorSetAllocateInfo* info,
                                            VkDescriptorSet* set) {
    check(driver.vkAllocateDescriptorSets(device, info, set));
    latest_descriptor_set = vk::DescriptorSet(*set);
    return VK_SUCCESS;
}

// Kompute gives each pipeline a cache of its own, and starts it empty.
VKAPI_ATTR VkResult VKAPI_CALL create_cache(VkDevice device, const VkPipelineCacheCreateInfo* given,
                                            const VkAllocationCallbacks* allocator,
                                            VkPipelineCache* cache) {
    auto info = *given;
    info.initialDataSize = pipeline_cache.size();
    info.pInitialData = pipeline_cache.data();
    return check(driver.vkCreatePipelineCache(device, &info, allocator, cache));
}

VKAPI_ATTR VkResult VKAPI_CALL create_pipeline(VkDevice device, VkPipelineCache cache, uint32_t,
                                               const VkComputePipelineCreateInfo* given,
                                               const VkAllocationCallbacks* allocator,
                                               VkPipeline* pipeline) {
    auto info = *given;
    const vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo size(required_subgroup_size);
    if (required_subgroup_size) {
        info.stage.pNext = &size;
        info.stage.flags |= VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    }
    auto constants = *info.stage.pSpecializationInfo;
    std::vector entries(constants.pMapEntries, constants.pMapEntries + constants.mapEntryCount);
    for (size_t i = 0; i < std::min(entries.size(), constant_ids.size()); ++i)
        entries[i].constantID = constant_ids[i];
    constants.pMapEntries = entries.data();
    info.stage.pSpecializationInfo = &constants;
    check(driver.vkCreateComputePipelines(device, cache, 1, &info, allocator, pipeline));

    size_t bytes = 0;
    check(driver.vkGetPipelineCacheData(device, cache, &bytes, nullptr));
    pipeline_cache.resize(bytes);
    check(driver.vkGetPipelineCacheData(device, cache, &bytes, pipeline_cache.data()));
    pipeline_cache.resize(bytes);
    return VK_SUCCESS;
}

}  // namespace

void install(FailureHandler on_failure) {
    Table& table = VULKAN_HPP_DEFAULT_DISPATCHER;
    if (table.vkCreateBuffer == create_buffer) return;
    driver = table;
    fail = new FailureHandler(std::move(on_failure));
    check_results<&Table::vkAllocateCommandBuffers, &Table::vkCreateDescriptorPool,
                  &Table::vkCreateDescriptorSetLayout,
                  &Table::vkCreatePipelineLayout,
                  &Table::vkCreateShaderModule, &Table::vkQueueSubmit, &Table::vkWaitForFences>(table);
    table.vkCreateBuffer = create_buffer;
    table.vkAllocateMemory = allocate_memory;
    table.vkGetPhysicalDeviceMemoryProperties = memory_properties;
    table.vkFlushMappedMemoryRanges = skip_flush;
    table.vkCreateCommandPool = create_command_pool;
    table.vkAllocateDescriptorSets = allocate_set;
    table.vkCreatePipelineCache = create_cache;
    table.vkCreateComputePipelines = create_pipeline;
}

}  // namespace hooks
