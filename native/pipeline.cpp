#include "pipeline.hpp"

#include "hooks.hpp"
#include "round_trip.hpp"

Pipeline::Pipeline(Device& device, const std::vector<uint32_t>& spirv,
                   const std::vector<uint32_t>& constants, size_t buffer_count, size_t push_words,
                   uint32_t subgroup_size, const std::vector<uint32_t>& constant_ids,
                   std::string cached)
    : device_(device) {
    // An Algorithm ties its pipeline to its tensors. It gets a placeholder, and each dispatch
    // rewrites the descriptors, so that one pipeline serves many cases.
    const Tensors placeholders(buffer_count, device.placeholder);
    hooks::required_subgroup_size = subgroup_size;
    hooks::constant_ids = constant_ids;
    hooks::pipeline_cache = std::move(cached);
    algorithm_ = std::make_shared<kp::Algorithm>(device.handle, placeholders, spirv, kp::Workgroup{},
                                                 constants, std::vector<uint32_t>(push_words));
    descriptors_ = hooks::latest_descriptor_set;
    cache = std::move(hooks::pipeline_cache);
}

Tensors Pipeline::dispatch(const std::vector<std::string_view>& buffers, std::vector<uint32_t> push,
                           const std::vector<size_t>& addresses, const kp::Workgroup& groups,
                           const std::vector<size_t>& outputs, uint32_t timed_repeats) {
    device_.make_room_for(buffers);
    Tensors tensors, wanted;
    for (const auto& contents : buffers) {
        const auto binding = uint32_t(tensors.size());
        auto info = tensors.emplace_back(device_.tensor(contents))->constructDescriptorBufferInfo();
        info.range = contents.size();
        device_.handle->updateDescriptorSets(
            vk::WriteDescriptorSet(descriptors_, binding, 0, vk::DescriptorType::eStorageBuffer, {}, info),
            {});
    }
    for (const auto binding : outputs) wanted.push_back(tensors.at(binding));
    for (const auto binding : addresses) {
        const auto buffer = tensors.at(binding)->constructDescriptorBufferInfo().buffer;
        const auto address = device_.handle->getBufferAddress(vk::BufferDeviceAddressInfo(buffer));
        push.insert(push.end(), {uint32_t(address), uint32_t(address >> 32)});
    }
    if (!push.empty()) algorithm_->setPushConstants(push.data(), uint32_t(push.size()), 4);
    algorithm_->setWorkgroup(groups);

    const auto is_staged = [](kp::Tensor& each) { return each.tensorType() == kp::Tensor::TensorTypes::eDevice; };
    RoundTrip trip;
    trip.upload = [&](vk::CommandBuffer commands) {
        for (const auto& tensor : tensors)
            if (is_staged(*tensor)) tensor->recordCopyFromStagingToDevice(commands);
    };
    trip.bind = [&](vk::CommandBuffer commands) {
        algorithm_->recordBindCore(commands);
        algorithm_->recordBindPush(commands);
    };
    trip.dispatch = [&](vk::CommandBuffer commands) { algorithm_->recordDispatch(commands); };
    trip.download = [&](vk::CommandBuffer commands) {
        for (const auto& tensor : wanted)
            if (is_staged(*tensor)) tensor->recordCopyFromDeviceToStaging(commands);
    };
    seconds = trip.run(device_, timed_repeats);
    return wanted;
}
