// Hooks all the commands that have no hook of their own, from a list that is made from vk.xml.
//
// Each has to reach the current segment of its command buffer. One that performs an action, such as
// a render pass or a trace of rays, is logged as something that may write any memory. One that runs
// a compute shader also counts as a dispatch, so that the report says that it was not checked.
#include <string_view>

#include "command_log.hpp"
#include "device.hpp"

// The Vulkan headers may be older than vk.xml. A name with a leading :: finds one of these
// stand-ins only if the headers do not declare it.
namespace not_in_headers {
#define VULKAN_COMMAND(name, ...) struct PFN_vk##name;
#include <vulkan_commands.inc>
#undef VULKAN_COMMAND
}  // namespace not_in_headers
using namespace not_in_headers;

namespace {

bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

bool runs_compute_shaders(std::string_view name, const Recording& recording) {
    if (starts_with(name, "vkCmdExecuteGeneratedCommands")) return !recording.is_in_render_pass;
    return starts_with(name, "vkCmdDispatch") || name.find("LaunchKernel") != name.npos;
}

struct CommandFacts {
    const char* name;
    bool may_write, is_stateless;
};

// Returns the next layer's function.
PFN_vkVoidFunction note_command(VkCommandBuffer& commands, const CommandFacts& facts) {
    RecordedCall call(commands);
    auto& recording = call.recording;
    if (!facts.is_stateless) recording.segments.can_cut = false;
    if (facts.may_write) {
        if (starts_with(facts.name, "vkCmdBeginRenderPass")) recording.is_in_render_pass = true;
        if (starts_with(facts.name, "vkCmdEndRender")) recording.is_in_render_pass = false;
        if (runs_compute_shaders(facts.name, recording))
            add_unfollowed_dispatch(recording, facts.name);
        recording.keep(unfollowed_command(facts.name));
    }
    auto& next = call.device.other_commands[facts.name];
    if (!next) next = call.device.next_address(call.device.handle, facts.name);
    return next;
}

template <const CommandFacts* facts, typename Function>
struct OtherHook {
    static PFN_vkVoidFunction address() { return nullptr; }
};

template <const CommandFacts* facts, typename... Arguments>
struct OtherHook<facts, void(VKAPI_PTR*)(VkCommandBuffer, Arguments...)> {
    static VKAPI_ATTR void VKAPI_CALL call(VkCommandBuffer commands, Arguments... arguments) {
        const auto next = reinterpret_cast<decltype(&call)>(note_command(commands, *facts));
        next(commands, arguments...);
    }
    static PFN_vkVoidFunction address() { return reinterpret_cast<PFN_vkVoidFunction>(&call); }
};

#define VULKAN_COMMAND(name, may_write, is_stateless) \
    constexpr CommandFacts name##_FACTS{"vk" #name, may_write, is_stateless};
#include <vulkan_commands.inc>
#undef VULKAN_COMMAND

// The host copies into an image. No queue takes part.
HOOK(VkResult, CopyMemoryToImage, VkDevice handle, const VkCopyMemoryToImageInfo* info) {
    auto& device = device_of(handle);
    const auto result = device.next.CopyMemoryToImage(handle, info);
    const Lock lock;
    log_command(unfollowed_command("vkCopyMemoryToImage"));
    return result;
}

HOOK(VkResult, CopyImageToImage, VkDevice handle, const VkCopyImageToImageInfo* info) {
    auto& device = device_of(handle);
    const auto result = device.next.CopyImageToImage(handle, info);
    const Lock lock;
    log_command(unfollowed_command("vkCopyImageToImage"));
    return result;
}

}  // namespace

PFN_vkVoidFunction other_command_hook(const std::string& wanted) {
#define VULKAN_COMMAND(name, ...) \
    if (wanted == "vk" #name) return OtherHook<&name##_FACTS, ::PFN_vk##name>::address();
#include <vulkan_commands.inc>
#undef VULKAN_COMMAND
    return nullptr;
}
