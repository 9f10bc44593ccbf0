// A logical device with its features enabled, held the way Kompute's classes take it.
#pragma once

#include <kompute/Sequence.hpp>
#include <memory>
#include <string_view>

#include "hooks.hpp"

// One per process and never destroyed, like the instance.
class Device {
  public:
    Device(vk::PhysicalDevice physical, hooks::FailureHandler on_failure);

    std::shared_ptr<kp::Tensor> tensor(std::string_view contents) const;
    std::shared_ptr<kp::Sequence> sequence() const;

    std::shared_ptr<vk::Device> handle;

  private:
    std::shared_ptr<vk::PhysicalDevice> physical_;
    std::shared_ptr<vk::Queue> queue_;
    uint32_t family_ = 0;
};
