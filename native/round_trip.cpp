#include "round_trip.hpp"

namespace {

using Access = vk::AccessFlagBits;
using Stage = vk::PipelineStageFlagBits;

void barrier(vk::CommandBuffer commands, Stage from, Access written, Stage to, vk::AccessFlags next) {
    commands.pipelineBarrier(from, to, {}, vk::MemoryBarrier(written, next), {}, {});
}

class Recording : public kp::OpBase {
  public:
    Recording(const RoundTrip& trip, vk::QueryPool clock, uint32_t timed_repeats)
        : trip_(trip), clock_(clock), timed_repeats_(timed_repeats) {}

    void record(const vk::CommandBuffer& commands) override {
        const auto by_shader = Access::eShaderRead | Access::eShaderWrite | Access::eUniformRead;
        trip_.upload(commands);
        barrier(commands, Stage::eTransfer, Access::eTransferWrite, Stage::eComputeShader, by_shader);
        trip_.bind(commands);
        if (clock_) commands.resetQueryPool(clock_, 0, 2 * timed_repeats_);
        else trip_.dispatch(commands);
        for (uint32_t i = 0; i < timed_repeats_; ++i) {
            commands.writeTimestamp(Stage::eBottomOfPipe, clock_, 2 * i);
            trip_.dispatch(commands);
            commands.writeTimestamp(Stage::eBottomOfPipe, clock_, 2 * i + 1);
            barrier(commands, Stage::eComputeShader, Access::eShaderWrite, Stage::eComputeShader, by_shader);
        }
        barrier(commands, Stage::eComputeShader, Access::eShaderWrite, Stage::eTransfer,
                Access::eTransferRead | Access::eTransferWrite);
        trip_.download(commands);
        barrier(commands, Stage::eComputeShader, Access::eShaderWrite, Stage::eHost, Access::eHostRead);
        barrier(commands, Stage::eTransfer, Access::eTransferWrite, Stage::eHost, Access::eHostRead);
    }
    void preEval(const vk::CommandBuffer&) override {}
    void postEval(const vk::CommandBuffer&) override {}

  private:
    const RoundTrip& trip_;
    vk::QueryPool clock_;
    uint32_t timed_repeats_;
};

std::vector<double> read_clock(const Device& device, vk::QueryPool clock, uint32_t repeats) {
    const auto ticks = device.handle->getQueryPoolResults<uint64_t>(
        clock, 0, 2 * repeats, 2 * repeats * sizeof(uint64_t), sizeof(uint64_t),
        vk::QueryResultFlagBits::e64 | vk::QueryResultFlagBits::eWait).value;
    const uint64_t valid = ~uint64_t(0) >> (64 - device.timestamp_bits);
    std::vector<double> result;
    for (uint32_t i = 0; i < repeats; ++i)
        result.push_back(double((ticks[2 * i + 1] - ticks[2 * i]) & valid) * device.tick_seconds);
    return result;
}

}  // namespace

void order_transfers(vk::CommandBuffer commands) {
    barrier(commands, Stage::eTransfer, Access::eTransferWrite, Stage::eTransfer,
            Access::eTransferRead | Access::eTransferWrite);
}

std::vector<double> RoundTrip::run(Device& device, uint32_t timed_repeats) const {
    // Kompute never resets its own pool of timestamps, which is invalid use.
    vk::UniqueQueryPool clock;
    if (timed_repeats)
        clock = device.handle->createQueryPoolUnique({{}, vk::QueryType::eTimestamp, 2 * timed_repeats});
    device.sequence->eval(std::make_shared<Recording>(*this, *clock, timed_repeats));
    device.sequence->clear();
    return timed_repeats ? read_clock(device, *clock, timed_repeats) : std::vector<double>();
}
