#include "device.hpp"

#include "features.hpp"

Device::Device(vk::PhysicalDevice physical, hooks::FailureHandler on_failure)
    : physical_(std::make_shared<vk::PhysicalDevice>(physical)) {
    const auto families = physical.getQueueFamilyProperties();
    while (!(families.at(family_).queueFlags & vk::QueueFlagBits::eCompute)) ++family_;

    const auto supported = Features::supported(physical);
    Features enabled(physical);
    for (const auto& [name, bit] : enabled.bits()) *bit = supported.at(name);

    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, family_, 1, &priority);
    vk::DeviceCreateInfo info({}, queue);
    info.setPEnabledExtensionNames(enabled.extensions).setPNext(&enabled.chain);
    handle = std::make_shared<vk::Device>(physical.createDevice(info));

    VULKAN_HPP_DEFAULT_DISPATCHER.init(*handle);
    hooks::install(supported.at("bufferDeviceAddress"), std::move(on_failure));
    queue_ = std::make_shared<vk::Queue>(handle->getQueue(family_, 0));
}

std::shared_ptr<kp::Tensor> Device::tensor(std::string_view contents) const {
    if (contents.empty() || contents.size() > UINT32_MAX)
        throw std::invalid_argument("a buffer must hold at least one byte, and less than 4 GiB");
    return std::make_shared<kp::Tensor>(physical_, handle, const_cast<char*>(contents.data()),
                                        uint32_t(contents.size()), 1,
                                        kp::Tensor::TensorDataTypes::eUnsignedInt);
}

std::shared_ptr<kp::Sequence> Device::sequence() const {
    return std::make_shared<kp::Sequence>(physical_, handle, queue_, family_);
}
