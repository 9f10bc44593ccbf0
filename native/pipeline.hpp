// A compiled shader that can be dispatched many times, each time on new buffers.
#pragma once

#include <kompute/Algorithm.hpp>

#include "device.hpp"

class Pipeline {
  public:
    // Specialization constant i takes constants[i].
    Pipeline(const Device& device, const std::vector<uint32_t>& spirv,
             const std::vector<uint32_t>& constants, size_t buffer_count, size_t push_words,
             uint32_t subgroup_size);

    // Binds the buffers in order and returns the last one. The device address of each buffer in
    // `addresses` follows the push constants, low word first. Waits without a limit: Kompute's
    // own timeout destroys the fence in flight, so the parent process keeps the clock instead.
    std::shared_ptr<kp::Tensor> dispatch(const std::vector<std::string_view>& buffers,
                                         std::vector<uint32_t> push,
                                         const std::vector<size_t>& addresses,
                                         const kp::Workgroup& groups);

  private:
    const Device& device_;
    std::shared_ptr<kp::Algorithm> algorithm_;
    vk::DescriptorSet descriptors_;
};
