// A compiled shader that can be dispatched many times, each time on new buffers.
#pragma once

#include <kompute/Algorithm.hpp>

#include "device.hpp"

using Tensors = std::vector<std::shared_ptr<kp::Tensor>>;

class Pipeline {
  public:
    // constants[i] is for the specialization constant constant_ids[i], or without ids for i.
    Pipeline(Device& device, const std::vector<uint32_t>& spirv,
             const std::vector<uint32_t>& constants, size_t buffer_count, size_t push_words,
             uint32_t subgroup_size, const std::vector<uint32_t>& constant_ids,
             std::string cached);

    // Binds the buffers in order, and returns those of `outputs`. The device address of each buffer in
    // `addresses` follows the push constants, low word first.
    Tensors dispatch(const std::vector<std::string_view>& buffers, std::vector<uint32_t> push,
                     const std::vector<size_t>& addresses, const kp::Workgroup& groups,
                     const std::vector<size_t>& outputs, uint32_t timed_repeats);

    std::string cache;            // the driver's, as it was after creating this pipeline
    std::vector<double> seconds;  // of each of the latest dispatch's timed repeats

  private:
    Device& device_;
    std::shared_ptr<kp::Algorithm> algorithm_;
    vk::DescriptorSet descriptors_;
};
