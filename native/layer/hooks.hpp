// How a function of the layer takes the place of Vulkan's, and how it calls the next layer's.
#pragma once

#include <vulkan/vk_layer.h>
#include <vulkan/vulkan.h>

#include <mutex>

// A name also stands for its KHR and EXT forms.
#define DEVICE_FUNCTIONS(X)                                                                       \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)   \
    X(BindBufferMemory) X(BindBufferMemory2) X(CmdBeginConditionalRenderingEXT)                   \
    X(CmdBeginDebugUtilsLabelEXT) X(CmdBeginRendering) X(CmdBindDescriptorSets)                   \
    X(CmdBindDescriptorSets2) X(CmdBindPipeline) X(CmdBindShadersEXT) X(CmdCopyBuffer)            \
    X(CmdCopyImageToBuffer) X(CmdDispatch) X(CmdDispatchBase) X(CmdDispatchIndirect)              \
    X(CmdEndConditionalRenderingEXT) X(CmdEndDebugUtilsLabelEXT) X(CmdExecuteCommands)            \
    X(CmdFillBuffer) X(CmdInsertDebugUtilsLabelEXT) X(CmdPipelineBarrier) X(CmdPushConstants)     \
    X(CmdPushConstants2) X(CmdPushDescriptorSet) X(CmdPushDescriptorSet2)                         \
    X(CmdPushDescriptorSetWithTemplate) X(CmdPushDescriptorSetWithTemplate2) X(CreateBuffer)      \
    X(CreateBufferView) X(CreateCommandPool) X(CreateComputePipelines)                            \
    X(CreateDescriptorSetLayout) X(CreateDescriptorUpdateTemplate) X(CreateFence) X(CreateImage)  \
    X(CreateImageView) X(CreatePipelineLayout) X(CreateShaderModule) X(DestroyBuffer)             \
    X(DestroyBufferView) X(DestroyCommandPool) X(DestroyDescriptorPool)                           \
    X(DestroyDescriptorSetLayout) X(DestroyDescriptorUpdateTemplate) X(DestroyDevice)             \
    X(DestroyFence) X(DestroyImage) X(DestroyImageView) X(DestroyPipeline)                        \
    X(DestroyPipelineLayout) X(DestroyShaderModule) X(DeviceWaitIdle) X(EndCommandBuffer)         \
    X(FreeCommandBuffers) X(FreeDescriptorSets) X(FreeMemory) X(GetBufferDeviceAddress)           \
    X(GetBufferMemoryRequirements) X(GetDeviceBufferMemoryRequirements)                           \
    X(GetDeviceImageMemoryRequirements) X(GetFenceStatus) X(GetSemaphoreCounterValue)             \
    X(MapMemory) X(QueueSubmit) X(QueueSubmit2) X(QueueWaitIdle) X(ResetCommandBuffer)            \
    X(ResetCommandPool) X(ResetDescriptorPool) X(SetDebugUtilsObjectNameEXT)                      \
    X(UpdateDescriptorSets) X(UpdateDescriptorSetWithTemplate) X(WaitForFences) X(WaitSemaphores)

struct NextFunctions {
#define MEMBER(name) PFN_vk##name name = nullptr;
    DEVICE_FUNCTIONS(MEMBER)
#undef MEMBER
};

bool register_hook(const char* name, PFN_vkVoidFunction function);

#define HOOK(result, name, ...)                                                            \
    VKAPI_ATTR result VKAPI_CALL name(__VA_ARGS__);                                        \
    const bool name##_is_hooked = register_hook(                                           \
        "vk" #name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_vk##name>(name))); \
    VKAPI_ATTR result VKAPI_CALL name(__VA_ARGS__)

// Guards all the state of the layer. It is never held across a call that may block.
std::recursive_mutex& state_mutex();

struct Lock : std::lock_guard<std::recursive_mutex> {
    Lock() : lock_guard(state_mutex()) {}
};

using Allocator = const VkAllocationCallbacks*;

template <typename Structure>
const Structure* in_chain(const void* chain, VkStructureType type) {
    auto* each = static_cast<const VkBaseInStructure*>(chain);
    while (each && each->sType != type) each = each->pNext;
    return reinterpret_cast<const Structure*>(each);
}

// The value under a key, or an empty one.
template <typename Map, typename Key>
typename Map::mapped_type lookup(const Map& map, const Key& key) {
    const auto found = map.find(key);
    return found == map.end() ? typename Map::mapped_type{} : found->second;
}
