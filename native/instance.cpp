#include "instance.hpp"

#include <cstring>
#include <utility>

VULKAN_HPP_DEFAULT_DISPATCH_LOADER_DYNAMIC_STORAGE

namespace {

constexpr const char* VALIDATION_LAYER = "VK_LAYER_KHRONOS_validation";

VKAPI_ATTR vk::Bool32 VKAPI_CALL on_message(vk::DebugUtilsMessageSeverityFlagBitsEXT,
                                            vk::DebugUtilsMessageTypeFlagsEXT,
                                            const vk::DebugUtilsMessengerCallbackDataEXT* data,
                                            void* instance) {
    // The layer does not see a buffer that only cooperative-matrix instructions touch. It books
    // an access of no kind, which no barrier can cover, and calls that a hazard.
    if (std::strstr(data->pMessage, "\naccess = VK_PIPELINE_STAGE_2_NONE(VK_ACCESS_2_NONE)"))
        return VK_FALSE;
    const std::string rule = data->pMessageIdName ? data->pMessageIdName : "validation";
    static_cast<Instance*>(instance)->add_message((rule + ": " + data->pMessage).c_str());
    return VK_FALSE;
}

vk::LayerSettingEXT layer_switch(const char* name, const vk::Bool32* value) {
    return {VALIDATION_LAYER, name, vk::LayerSettingTypeEXT::eBool32, 1, value};
}

}  // namespace

Instance::Instance(const std::string& loader, bool validate) {
    auto* library = new vk::detail::DynamicLoader(loader);
    const auto entry = library->getProcAddress<PFN_vkGetInstanceProcAddr>("vkGetInstanceProcAddr");
    if (!entry) throw std::runtime_error(loader + " is not a Vulkan loader");
    VULKAN_HPP_DEFAULT_DISPATCHER.init(entry);

    const vk::ApplicationInfo application("coopcheck", 1, nullptr, 0, VK_API_VERSION_1_3);
    vk::InstanceCreateInfo info({}, &application);

    const vk::Bool32 on = VK_TRUE, off = VK_FALSE;
    const std::vector<vk::LayerSettingEXT> settings = {
        layer_switch("validate_sync", &on),
        layer_switch("syncval_shader_accesses_heuristic", &on),
        layer_switch("syncval_message_extra_properties", &on),
        // Either of these would hide a message from the second case that earns it.
        layer_switch("enable_message_limit", &off),
        layer_switch("check_shaders_caching", &off),
    };
    using Severity = vk::DebugUtilsMessageSeverityFlagBitsEXT;
    const vk::DebugUtilsMessengerCreateInfoEXT messenger(
        {}, Severity::eError | Severity::eWarning, vk::DebugUtilsMessageTypeFlagBitsEXT::eValidation,
        on_message, this);
    const vk::LayerSettingsCreateInfoEXT layer_settings(settings, &messenger);
    const std::vector<const char*> extensions = {VK_EXT_DEBUG_UTILS_EXTENSION_NAME,
                                                 VK_EXT_LAYER_SETTINGS_EXTENSION_NAME};
    if (validate) {
        info.setPEnabledLayerNames(VALIDATION_LAYER);
        info.setPEnabledExtensionNames(extensions).setPNext(&layer_settings);
    }

    instance_ = vk::createInstance(info);
    VULKAN_HPP_DEFAULT_DISPATCHER.init(instance_);
    if (validate) static_cast<void>(instance_.createDebugUtilsMessengerEXT(messenger));
}

std::vector<vk::PhysicalDevice> Instance::physical_devices() const {
    return instance_.enumeratePhysicalDevices();
}

std::vector<std::string> Instance::take_messages() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return std::exchange(messages_, {});
}

void Instance::add_message(const char* text) {
    const std::lock_guard<std::mutex> lock(mutex_);
    messages_.emplace_back(text);
}
