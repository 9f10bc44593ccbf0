// A logical device with its features enabled, held the way Kompute's classes take it.
#pragma once

#include <kompute/Sequence.hpp>
#include <map>
#include <memory>
#include <string_view>

#include "features.hpp"
#include "hooks.hpp"

// Never destroyed, like the instance.
class Device {
  public:
    Device(vk::PhysicalDevice physical, hooks::FailureHandler on_failure,
           const std::vector<std::string>& extensions, const FeatureBits& features);

    vk::PhysicalDevice physical() const { return *physical_; }

    // Starts with the contents, and may be longer.
    std::shared_ptr<kp::Tensor> tensor(std::string_view contents);
    void make_room_for(const std::vector<std::string_view>& buffers);

    std::shared_ptr<vk::Device> handle;
    std::shared_ptr<kp::Sequence> sequence;
    std::shared_ptr<kp::Tensor> placeholder;
    uint32_t timestamp_bits;
    double tick_seconds;

  private:
    std::shared_ptr<kp::Tensor> allocate(
        std::string_view contents, kp::Tensor::TensorTypes type = kp::Tensor::TensorTypes::eDevice) const;

    bool is_cpu_;
    std::shared_ptr<vk::PhysicalDevice> physical_;
    std::map<size_t, std::vector<std::shared_ptr<kp::Tensor>>> kept_;  // by size
};
