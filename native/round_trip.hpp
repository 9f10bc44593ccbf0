// Upload, dispatch, download. Kompute's own operations order only a transfer before a shader's
// reads, not its writes, and never make the staging buffer visible to the host.
#pragma once

#include <functional>

#include "device.hpp"

struct RoundTrip {
    std::function<void(vk::CommandBuffer)> upload, bind, dispatch, download;

    // The seconds of each timed repeat. Waits without a limit: Kompute's own timeout destroys the
    // fence in flight, so the parent process keeps the clock instead.
    std::vector<double> run(Device& device, uint32_t timed_repeats) const;
};

void order_transfers(vk::CommandBuffer commands);
