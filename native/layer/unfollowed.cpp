// Notes the commands that the layer does not describe, such as render passes and traces of rays.
//
// vk.xml says which commands perform an action. Each of those that has no hook of its own gets one
// here, which logs that any memory may have been written. One that runs a compute shader also
// counts as a dispatch, so that the report says that it was not checked.
#include <string_view>

#include "command_log.hpp"
#include "device.hpp"

namespace {

bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

bool runs_compute_shaders(std::string_view name, const Recording& recording) {
    if (starts_with(name, "vkCmdExecuteGeneratedCommands")) return !recording.is_in_render_pass;
    return starts_with(name, "vkCmdDispatch") || name.find("LaunchKernel") != name.npos;
}

// Returns the next layer's function.
PFN_vkVoidFunction note_unfollowed(VkCommandBuffer commands, const char* name) {
    RecordedCall call(commands);
    auto& recording = call.recording;
    if (starts_with(name, "vkCmdBeginRenderPass")) recording.is_in_render_pass = true;
    if (starts_with(name, "vkCmdEndRender")) recording.is_in_render_pass = false;
    if (runs_compute_shaders(name, recording)) add_unfollowed_dispatch(recording, name);
    recording.keep(unfollowed_command(name));
    return call.device.next_address(call.device.handle, name);
}

template <const char* name, typename Function>
struct UnfollowedHook;

template <const char* name, typename... Arguments>
struct UnfollowedHook<name, void(VKAPI_PTR*)(VkCommandBuffer, Arguments...)> {
    static VKAPI_ATTR void VKAPI_CALL call(VkCommandBuffer commands, Arguments... arguments) {
        reinterpret_cast<decltype(&call)>(note_unfollowed(commands, name))(commands, arguments...);
    }
};

#define ACTION_COMMAND(name) constexpr char name##_NAME[] = "vk" #name;
#include <action_commands.inc>
#undef ACTION_COMMAND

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

PFN_vkVoidFunction unfollowed_hook(const std::string& wanted) {
#define ACTION_COMMAND(name)                         \
    if (wanted == name##_NAME)                       \
        return reinterpret_cast<PFN_vkVoidFunction>( \
            &UnfollowedHook<name##_NAME, PFN_vk##name>::call);
#include <action_commands.inc>
#undef ACTION_COMMAND
    return nullptr;
}
