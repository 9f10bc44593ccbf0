#include "pipeline.hpp"

#include "hooks.hpp"

namespace {

using Tensors = std::vector<std::shared_ptr<kp::Tensor>>;

// Upload, dispatch, download. Kompute's own operations order only a transfer before a shader's
// reads, not its writes, and never make the staging buffer visible to the host.
class RoundTrip : public kp::OpBase {
  public:
    RoundTrip(kp::Algorithm& algorithm, const Tensors& tensors)
        : algorithm_(algorithm), tensors_(tensors) {}

    void record(const vk::CommandBuffer& commands) override {
        using Access = vk::AccessFlagBits;
        using Stage = vk::PipelineStageFlagBits;
        const auto barrier = [&](Stage from, Access written, Stage to, vk::AccessFlags next) {
            commands.pipelineBarrier(from, to, {}, vk::MemoryBarrier(written, next), {}, {});
        };
        for (const auto& tensor : tensors_) tensor->recordCopyFromStagingToDevice(commands);
        barrier(Stage::eTransfer, Access::eTransferWrite, Stage::eComputeShader,
                Access::eShaderRead | Access::eShaderWrite);
        algorithm_.recordBindCore(commands);
        algorithm_.recordBindPush(commands);
        algorithm_.recordDispatch(commands);
        barrier(Stage::eComputeShader, Access::eShaderWrite, Stage::eTransfer,
                Access::eTransferRead);
        tensors_.back()->recordCopyFromDeviceToStaging(commands);
        barrier(Stage::eTransfer, Access::eTransferWrite, Stage::eHost, Access::eHostRead);
    }
    void preEval(const vk::CommandBuffer&) override {}
    void postEval(const vk::CommandBuffer&) override {}

  private:
    kp::Algorithm& algorithm_;
    const Tensors& tensors_;
};

}  // namespace

Pipeline::Pipeline(const Device& device, const std::vector<uint32_t>& spirv,
                   const std::vector<uint32_t>& constants, size_t buffer_count, size_t push_words,
                   uint32_t subgroup_size)
    : device_(device) {
    // An Algorithm ties its pipeline to its tensors. It gets a placeholder, and each dispatch
    // rewrites the descriptors, so that one pipeline serves many cases.
    const Tensors placeholders(buffer_count, device.tensor("none"));
    hooks::required_subgroup_size = subgroup_size;
    algorithm_ = std::make_shared<kp::Algorithm>(device.handle, placeholders, spirv, kp::Workgroup{},
                                                 constants, std::vector<uint32_t>(push_words));
    descriptors_ = hooks::latest_descriptor_set;
}

std::shared_ptr<kp::Tensor> Pipeline::dispatch(const std::vector<std::string_view>& buffers,
                                               std::vector<uint32_t> push,
                                               const std::vector<size_t>& addresses,
                                               const kp::Workgroup& groups) {
    Tensors tensors;
    for (const auto& contents : buffers) {
        const auto binding = uint32_t(tensors.size());
        const auto info = tensors.emplace_back(device_.tensor(contents))->constructDescriptorBufferInfo();
        device_.handle->updateDescriptorSets(
            vk::WriteDescriptorSet(descriptors_, binding, 0, vk::DescriptorType::eStorageBuffer, {}, info),
            {});
    }
    for (const auto binding : addresses) {
        const auto buffer = tensors.at(binding)->constructDescriptorBufferInfo().buffer;
        const auto address = device_.handle->getBufferAddress(vk::BufferDeviceAddressInfo(buffer));
        push.insert(push.end(), {uint32_t(address), uint32_t(address >> 32)});
    }
    if (!push.empty()) algorithm_->setPushConstants(push.data(), uint32_t(push.size()), 4);
    algorithm_->setWorkgroup(groups);
    device_.sequence()->eval(std::make_shared<RoundTrip>(*algorithm_, tensors));
    return tensors.back();
}
