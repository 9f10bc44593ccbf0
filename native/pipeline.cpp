#include "pipeline.hpp"

#include "hooks.hpp"

namespace {

// Upload, dispatch, download. Kompute's own operations order only a transfer before a shader's
// reads, not its writes, and never make the staging buffer visible to the host.
class RoundTrip : public kp::OpBase {
  public:
    RoundTrip(kp::Algorithm& algorithm, const Tensors& tensors, const Tensors& outputs,
              vk::QueryPool clock, uint32_t timed_repeats)
        : algorithm_(algorithm), tensors_(tensors), outputs_(outputs), clock_(clock),
          timed_repeats_(timed_repeats) {}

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
        if (clock_) commands.resetQueryPool(clock_, 0, 2 * timed_repeats_);
        else algorithm_.recordDispatch(commands);
        for (uint32_t i = 0; i < timed_repeats_; ++i) {
            commands.writeTimestamp(Stage::eBottomOfPipe, clock_, 2 * i);
            algorithm_.recordDispatch(commands);
            commands.writeTimestamp(Stage::eBottomOfPipe, clock_, 2 * i + 1);
            barrier(Stage::eComputeShader, Access::eShaderWrite, Stage::eComputeShader,
                    Access::eShaderRead | Access::eShaderWrite);
        }
        barrier(Stage::eComputeShader, Access::eShaderWrite, Stage::eTransfer,
                Access::eTransferRead);
        for (const auto& tensor : outputs_) tensor->recordCopyFromDeviceToStaging(commands);
        barrier(Stage::eTransfer, Access::eTransferWrite, Stage::eHost, Access::eHostRead);
    }
    void preEval(const vk::CommandBuffer&) override {}
    void postEval(const vk::CommandBuffer&) override {}

  private:
    kp::Algorithm& algorithm_;
    const Tensors &tensors_, &outputs_;
    vk::QueryPool clock_;
    uint32_t timed_repeats_;
};

}  // namespace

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

    // Kompute never resets its own pool of timestamps, which is invalid use.
    vk::UniqueQueryPool clock;
    if (timed_repeats)
        clock = device_.handle->createQueryPoolUnique({{}, vk::QueryType::eTimestamp, 2 * timed_repeats});
    device_.sequence->eval(std::make_shared<RoundTrip>(*algorithm_, tensors, wanted, *clock, timed_repeats));
    device_.sequence->clear();
    if (timed_repeats) seconds = read_clock(*clock, timed_repeats);
    return tensors;
}

std::vector<double> Pipeline::read_clock(vk::QueryPool clock, uint32_t repeats) const {
    const auto ticks = device_.handle->getQueryPoolResults<uint64_t>(
        clock, 0, 2 * repeats, 2 * repeats * sizeof(uint64_t), sizeof(uint64_t),
        vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait).value;
    const uint64_t valid = ~uint64_t(0) >> (64 - device_.timestamp_bits);
    std::vector<double> result;
    for (uint32_t i = 0; i < repeats; ++i)
        result.push_back(double((ticks[2 * i + 1] - ticks[2 * i]) & valid) * device_.tick_seconds);
    return result;
}
