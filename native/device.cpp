#include "device.hpp"

#include <algorithm>

// Allocating takes a GPU longer than a small case does, so tensors are used again. Small ones
// come in powers of two and stay; a large one has its exact size, and stays while that is wanted.
// On a CPU allocating is cheap and memory is scarce: a large one has no staging copy, and goes.
constexpr size_t SMALLEST = 1 << 14, LARGEST_SMALL = 1 << 22;

Device::Device(vk::PhysicalDevice physical, hooks::FailureHandler on_failure,
               const std::vector<std::string>& extensions, const FeatureBits& features)
    : physical_(std::make_shared<vk::PhysicalDevice>(physical)) {
    const auto families = physical.getQueueFamilyProperties();
    uint32_t family = 0;
    while (!(families.at(family).queueFlags & vk::QueueFlagBits::eCompute)) ++family;
    timestamp_bits = families[family].timestampValidBits;
    tick_seconds = 1e-9 * physical.getProperties().limits.timestampPeriod;

    FeatureChain enabled(features);
    std::vector<const char*> names;
    for (const auto& extension : extensions) names.push_back(extension.c_str());

    is_cpu_ = physical.getProperties().deviceType == vk::PhysicalDeviceType::eCpu;

    const float priority = 1;
    const vk::DeviceQueueCreateInfo queue({}, family, 1, &priority);
    vk::DeviceCreateInfo info({}, queue);
    info.setPEnabledExtensionNames(names).setPNext(enabled.head());
    handle = std::make_shared<vk::Device>(physical.createDevice(info));

    hooks::install(std::move(on_failure));
    const auto compute = std::make_shared<vk::Queue>(handle->getQueue(family, 0));
    sequence = std::make_shared<kp::Sequence>(physical_, handle, compute, family);
    placeholder = tensor("none");
}

std::shared_ptr<kp::Tensor> Device::tensor(std::string_view contents) {
    if (contents.empty() || contents.size() > UINT32_MAX)
        throw std::invalid_argument("a buffer must hold at least one byte, and less than 4 GiB");
    if (is_cpu_ && contents.size() > LARGEST_SMALL) return allocate(contents, kp::Tensor::TensorTypes::eHost);
    size_t size = contents.size() > LARGEST_SMALL ? contents.size() : SMALLEST;
    while (size < contents.size()) size *= 2;
    auto& alike = kept_[size];
    auto idle = std::find_if(alike.begin(), alike.end(), [](auto& t) { return t.use_count() == 1; });
    if (idle == alike.end() && size == contents.size()) return alike.emplace_back(allocate(contents));
    if (idle == alike.end()) idle = alike.insert(idle, allocate(std::string(size, 0)));
    // What lies past the contents must not depend on an earlier case.
    const auto bytes = static_cast<char*>((*idle)->rawData());
    std::fill(std::copy(contents.begin(), contents.end(), bytes), bytes + size, char(0xFF));
    return *idle;
}

void Device::make_room_for(const std::vector<std::string_view>& buffers) {
    for (auto large = kept_.upper_bound(LARGEST_SMALL); large != kept_.end();) {
        const auto fits = [&](const auto& contents) { return contents.size() == large->first; };
        large = std::any_of(buffers.begin(), buffers.end(), fits) ? std::next(large) : kept_.erase(large);
    }
}

std::shared_ptr<kp::Tensor> Device::allocate(std::string_view contents, kp::Tensor::TensorTypes type) const {
    return std::make_shared<kp::Tensor>(physical_, handle, const_cast<char*>(contents.data()),
                                        uint32_t(contents.size()), 1,
                                        kp::Tensor::TensorDataTypes::eUnsignedInt, type);
}
