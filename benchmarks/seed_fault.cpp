// Puts one fault into an unchanged Vulkan program, for seeded_divergences.py. Load it with
// LD_PRELOAD. It stands above the capture layer, so the fault is recorded as the program's own.
//
// SEEDED_FAULT is "KIND A B C", where dispatches are counted as they are recorded:
//   push     word B of dispatch A's push constants becomes C
//   grid     axis B of dispatch A's grid becomes C
//   range    binding B of descriptor update A starts C bytes earlier
//   order    dispatch A runs after the next one
//   shader   word B of each module of A bytes becomes C
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

struct Fault {
    std::string kind;
    uint32_t target = 0, place = 0, value = 0;
};

const Fault& fault() {
    static const Fault parsed = [] {
        Fault found;
        const char* text = std::getenv("SEEDED_FAULT");
        std::istringstream(text ? text : "") >> found.kind >> found.target >> found.place >>
            found.value;
        return found;
    }();
    return parsed;
}

bool strikes(const char* kind, size_t count) {
    return fault().kind == kind && fault().target == count;
}

std::map<std::string, PFN_vkVoidFunction> real_functions;
#define REAL(name) reinterpret_cast<PFN_##name>(real_functions.at(#name))

using Commands = std::vector<std::function<void()>>;
Commands state, postponed;  // The first sets up the next dispatch, and the second is a whole one.
size_t dispatches = 0, updates = 0;

void full_barrier(VkCommandBuffer commands) {
    const VkAccessFlags any = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, any, any};
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    REAL(vkCmdPipelineBarrier)(commands, all, all, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void run_postponed(VkCommandBuffer commands) {
    if (postponed.empty()) return;
    full_barrier(commands);
    for (const auto& command : std::exchange(postponed, {})) command();
    full_barrier(commands);
}

void bind_pipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
    state.emplace_back([=] { REAL(vkCmdBindPipeline)(commands, point, pipeline); })();
}

void bind_sets(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipelineLayout layout,
               uint32_t first, uint32_t count, const VkDescriptorSet* given_sets,
               uint32_t offset_count, const uint32_t* given_offsets) {
    const std::vector sets(given_sets, given_sets + count);
    const std::vector offsets(given_offsets, given_offsets + offset_count);
    state.emplace_back([=] {
        const auto bind = REAL(vkCmdBindDescriptorSets);
        bind(commands, point, layout, first, count, sets.data(), offset_count, offsets.data());
    })();
}

void push(VkCommandBuffer commands, VkPipelineLayout layout, VkShaderStageFlags stages,
          uint32_t offset, uint32_t size, const void* values) {
    std::vector<uint32_t> words(size / 4);
    std::memcpy(words.data(), values, size);
    if (strikes("push", dispatches)) words.at(fault().place - (offset / 4)) = fault().value;
    state.emplace_back(
        [=] { REAL(vkCmdPushConstants)(commands, layout, stages, offset, size, words.data()); })();
}

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    std::array grid{x, y, z};
    if (strikes("grid", dispatches)) grid.at(fault().place) = fault().value;
    state.emplace_back([=] { REAL(vkCmdDispatch)(commands, grid[0], grid[1], grid[2]); });
    if (strikes("order", dispatches++)) {
        postponed = state;
    } else {
        state.back()();
        run_postponed(commands);
    }
    state.clear();
}

VkResult end_commands(VkCommandBuffer commands) {
    run_postponed(commands);
    return REAL(vkEndCommandBuffer)(commands);
}

void update_sets(VkDevice device, uint32_t count, const VkWriteDescriptorSet* given,
                 uint32_t copy_count, const VkCopyDescriptorSet* copies) {
    std::vector writes(given, given + count);
    std::vector<VkDescriptorBufferInfo> buffers;
    if (strikes("range", updates++) && count == 1 && fault().place < given->descriptorCount) {
        buffers.assign(given->pBufferInfo, given->pBufferInfo + given->descriptorCount);
        auto& offset = buffers[fault().place].offset;
        if (offset >= fault().value) offset -= fault().value;
        writes[0].pBufferInfo = buffers.data();
    }
    REAL(vkUpdateDescriptorSets)(device, count, writes.data(), copy_count, copies);
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                       const VkAllocationCallbacks* allocator, VkShaderModule* module) {
    std::vector code(given->pCode, given->pCode + (given->codeSize / 4));
    if (strikes("shader", given->codeSize)) code.at(fault().place) = fault().value;
    VkShaderModuleCreateInfo info = *given;
    info.pCode = code.data();
    return REAL(vkCreateShaderModule)(device, &info, allocator, module);
}

template <typename Function>
PFN_vkVoidFunction erased(Function* function) {
    return reinterpret_cast<PFN_vkVoidFunction>(function);
}

}  // namespace

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* pName) {
    static const auto next = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
        dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
    static const std::map<std::string, PFN_vkVoidFunction> hooks{
        {"vkCmdBindPipeline", erased(bind_pipeline)},
        {"vkCmdBindDescriptorSets", erased(bind_sets)},
        {"vkCmdPushConstants", erased(push)},
        {"vkCmdDispatch", erased(dispatch)},
        {"vkEndCommandBuffer", erased(end_commands)},
        {"vkUpdateDescriptorSets", erased(update_sets)},
        {"vkCreateShaderModule", erased(create_module)}};
    const auto real = real_functions[pName] = next(instance, pName);
    const auto hook = hooks.find(pName);
    return real && hook != hooks.end() ? hook->second : real;
}
