// A second, tiny layer that passes the validation layer's messages on to the spool.
//
// Under `--validate` the validation layer lies between the program and the capture layer, so that
// it sees the program's own barriers and none of ours. Its messages can be heard only from above
// it, which is where this layer lies. It takes no part in devices.
#include <cstring>
#include <map>
#include <vector>

#include "hooks.hpp"
#include "selection.hpp"
#include "spool.hpp"

namespace {

struct ListenedInstance {
    PFN_vkGetInstanceProcAddr next_address = nullptr;
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
};

std::map<VkInstance, ListenedInstance>& listened_instances() {
    static auto* all = new std::map<VkInstance, ListenedInstance>;
    return *all;
}

VKAPI_ATTR VkBool32 VKAPI_CALL log_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                           VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                           const VkDebugUtilsMessengerCallbackDataEXT* data,
                                           void* /*unused*/) {
    const Lock lock;
    spool().log("validation",
                Json()
                    .add("is_error", severity == VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT)
                    .add("id", data->pMessageIdName ? data->pMessageIdName : "")
                    .add("text", data->pMessage ? data->pMessage : "")
                    .add("submitted", dispatches_submitted()));
    return VK_FALSE;
}

VKAPI_ATTR VkResult VKAPI_CALL create_listened_instance(const VkInstanceCreateInfo* given,
                                                        Allocator allocator, VkInstance* made) {
    const auto next = take_next_instance_link(*given);
    std::vector<const char*> extensions(
        given->ppEnabledExtensionNames,
        given->ppEnabledExtensionNames + given->enabledExtensionCount);
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    auto info = *given;
    info.enabledExtensionCount = uint32_t(extensions.size());
    info.ppEnabledExtensionNames = extensions.data();
    const auto result =
        PFN_vkCreateInstance(next(nullptr, "vkCreateInstance"))(&info, allocator, made);
    if (result) return result;

    VkDebugUtilsMessengerCreateInfoEXT wanted{
        VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT};
    wanted.messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT |
                             VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT;
    wanted.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
    wanted.pfnUserCallback = log_message;
    ListenedInstance instance{next};
    const auto create =
        PFN_vkCreateDebugUtilsMessengerEXT(next(*made, "vkCreateDebugUtilsMessengerEXT"));
    const bool is_listening = create && !create(*made, &wanted, nullptr, &instance.messenger);
    const Lock lock;
    listened_instances()[*made] = instance;
    if (is_listening) spool().log("listening", {});
    return result;
}

ListenedInstance listened_instance(VkInstance handle) {
    const Lock lock;
    return lookup(listened_instances(), handle);
}

VKAPI_ATTR void VKAPI_CALL destroy_listened_instance(VkInstance handle, Allocator allocator) {
    const auto [next, messenger] = listened_instance(handle);
    if (!next) return;
    if (messenger)
        PFN_vkDestroyDebugUtilsMessengerEXT(next(handle, "vkDestroyDebugUtilsMessengerEXT"))(
            handle, messenger, nullptr);
    PFN_vkDestroyInstance(next(handle, "vkDestroyInstance"))(handle, allocator);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL listened_address(VkInstance handle, const char* name) {
    if (std::strcmp(name, "vkGetInstanceProcAddr") == 0)
        return PFN_vkVoidFunction(listened_address);
    if (std::strcmp(name, "vkCreateInstance") == 0)
        return PFN_vkVoidFunction(create_listened_instance);
    if (std::strcmp(name, "vkDestroyInstance") == 0)
        return PFN_vkVoidFunction(destroy_listened_instance);
    const auto next = listened_instance(handle).next_address;
    // The loader leaves a layer out of a device's chain if it has no vkGetDeviceProcAddr.
    if (!next || std::strcmp(name, "vkGetDeviceProcAddr") == 0) return nullptr;
    return next(handle, name);
}

}  // namespace

// The manifest gives the loader this name.
EXPORTED VKAPI_ATTR VkResult VKAPI_CALL
coopcheck_negotiate_messages(VkNegotiateLayerInterface* loader) {
    if (loader->loaderLayerInterfaceVersion < 2) return VK_ERROR_INITIALIZATION_FAILED;
    loader->loaderLayerInterfaceVersion = 2;
    loader->pfnGetInstanceProcAddr = listened_address;
    loader->pfnGetDeviceProcAddr = nullptr;
    loader->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
