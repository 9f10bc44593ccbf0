// Submissions, which give dispatches their numbers; and the calls that tell the program of their
// end.
#include <algorithm>

#include "device.hpp"
#include "spool.hpp"

namespace {

std::vector<Json> uncopied_addresses(const Device& device, const Snapshot& snapshot) {
    std::vector<Json> found;
    const std::set<VkDeviceAddress> copied(snapshot.addresses.begin(), snapshot.addresses.end());
    for (const auto& [_, buffer] : device.buffers)
        if (buffer->address && !copied.count(buffer->address))
            found.push_back(Json().add("address", buffer->address).add("size", buffer->size));
    return found;
}

Run run_of(const Device& device, const Step& step) {
    Run run{step, next_dispatch_number()};
    run.is_taken = step.is_wanted && take(step.shape, run.number, bool(step.snapshot));
    if (!run.is_taken) return run;
    if (!step.snapshot)
        give_up(run.step, "its command buffer was recorded long before it was submitted");
    for (const auto& [weak, binding, updates] : run.step.snapshot->watched)
        if (const auto set = weak.lock(); set && set->updates[binding] != updates) {
            give_up(run.step,
                    "binding " + std::to_string(binding) + " was updated after it was bound");
            break;
        }
    if (run.step.slot && step.pipeline->uses.follows_addresses)
        run.uncopied = uncopied_addresses(device, *step.snapshot);
    return run;
}

void spoil(Flight& flight) {
    for (auto& run : flight.runs)
        if (run.is_taken) give_up(run.step, "its command buffer ran on two queues at once");
}

class Submission {
  public:
    explicit Submission(VkQueue queue) : device(device_of(queue)), queue_(queue) {
        collect(Urgency::FINISHED);  // before any slot is used again
    }

    // Returns a command buffer of the layer's that has to follow it, if any.
    VkCommandBuffer add(VkCommandBuffer commands, bool can_follow) {
        const Lock lock;
        const auto buffer = lookup(device.command_buffers, commands);
        if (!buffer.recording || buffer.recording->steps.empty()) return VK_NULL_HANDLE;
        auto& recording = *buffer.recording;
        recording.reservations.release();
        Flight flight{queue_, recording.shared, {}, recording.end};
        flight.recordings.push_back(buffer.recording);
        for (const auto& step : recording.steps) flight.runs.push_back(run_of(device, step));
        for (auto& other : device.flights)
            if (other.queue != queue_ &&
                std::find_first_of(other.recordings.begin(), other.recordings.end(),
                                   flight.recordings.begin(),
                                   flight.recordings.end()) != other.recordings.end())
                spoil(other), spoil(flight);

        VkCommandBuffer follower = VK_NULL_HANDLE;
        if (recording.usage & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) {
            const bool can_mark = can_follow && flight.end;
            follower = relocate_all(flight, can_mark ? begin_errand(buffer.pool) : VK_NULL_HANDLE);
        } else {
            for (const auto& run : flight.runs)
                if (run.step.slot) run.step.slot.rewind();
            if (flight.end) flight.end.rewind();
        }
        flights_.push_back(
            device.flights.emplace(device.flights.end(), std::move(flight))->runs.back().number);
        return follower;
    }

    template <typename Submit>
    VkResult pass_on(const Submit& submit) {
        if (!flights_.empty()) expect_progress();
        const VkResult result = submit();
        for (auto& errand : errands_) {
            const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
            if (!result && !device.next.CreateFence(device.handle, &info, nullptr, &errand.fence))
                device.next.QueueSubmit(queue_, 0, nullptr, errand.fence);
        }
        const Lock lock;
        device.errands.splice(device.errands.end(), errands_);
        end_errands(device, false);
        if (result && result != VK_ERROR_DEVICE_LOST)
            device.flights.remove_if([this](const Flight& flight) {
                return std::count(flights_.begin(), flights_.end(), flight.runs.back().number);
            });
        return result;
    }

    Device& device;

  private:
    VkCommandBuffer begin_errand(VkCommandPool programs_pool) {
        const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                           lookup(device.command_pools, programs_pool).family};
        auto& errand = errands_.emplace_back();
        if (device.next.CreateCommandPool(device.handle, &pool, nullptr, &errand.pool))
            return VK_NULL_HANDLE;
        const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                  nullptr, errand.pool,
                                                  VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        VkCommandBuffer commands;
        const bool has_failed =
            device.next.AllocateCommandBuffers(device.handle, &request, &commands) ||
            device.adopt(device.handle, commands) ||
            device.next.BeginCommandBuffer(commands, &begin);
        return has_failed ? VK_NULL_HANDLE : commands;
    }

    // The command buffer may run again before the host has read its slots, so their marks say
    // nothing.
    VkCommandBuffer relocate_all(Flight& flight, VkCommandBuffer commands) {
        Staging staging;
        for (auto& run : flight.runs) {
            if (run.is_taken && run.step.slot && !commands)
                give_up(run.step, "its command buffer could not be followed");
            if (!run.is_taken || !commands) run.step.slot = {};
            relocate(device, commands, staging, run.step);
            if (run.step.slot) errands_.back().slots.push_back(run.step.slot);
        }
        flight.end = commands ? device.markers.take(device, SLOT_HEADER) : Slot();
        if (flight.end)
            flight.end.mark(commands, FINISHED), errands_.back().slots.push_back(flight.end);
        if (commands) device.next.EndCommandBuffer(commands);
        return commands;
    }

    VkQueue queue_;
    std::vector<uint64_t> flights_;  // each by the number of its last dispatch
    std::list<Errand> errands_;
};

VkResult observed(Device& device, VkResult result) {
    if (result == VK_NOT_READY || result == VK_TIMEOUT) return result;
    const Lock lock;
    device.is_lost |= result == VK_ERROR_DEVICE_LOST;
    collect(device.is_lost ? Urgency::AT_ONCE : Urgency::FINISHED);
    return result;
}

HOOK(VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo* given,
     VkFence fence) {
    Submission submission(queue);
    std::vector<VkSubmitInfo> batches(given, given + count);
    std::vector<std::vector<VkCommandBuffer>> lists(count);
    for (uint32_t i = 0; i < count; ++i) {
        const bool has_masks = in_chain<VkDeviceGroupSubmitInfo>(
            given[i].pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
        for (uint32_t j = 0; j < given[i].commandBufferCount; ++j) {
            lists[i].push_back(given[i].pCommandBuffers[j]);
            if (const auto follower = submission.add(lists[i].back(), !has_masks))
                lists[i].push_back(follower);
        }
        batches[i].commandBufferCount = uint32_t(lists[i].size());
        batches[i].pCommandBuffers = lists[i].data();
    }
    auto& device = submission.device;
    return observed(device, submission.pass_on([&] {
        return device.next.QueueSubmit(queue, count, batches.data(), fence);
    }));
}

HOOK(VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2* given,
     VkFence fence) {
    Submission submission(queue);
    std::vector<VkSubmitInfo2> batches(given, given + count);
    std::vector<std::vector<VkCommandBufferSubmitInfo>> lists(count);
    for (uint32_t i = 0; i < count; ++i) {
        for (uint32_t j = 0; j < given[i].commandBufferInfoCount; ++j) {
            lists[i].push_back(given[i].pCommandBufferInfos[j]);
            if (const auto follower = submission.add(lists[i].back().commandBuffer, true))
                lists[i].push_back(
                    {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, follower});
        }
        batches[i].commandBufferInfoCount = uint32_t(lists[i].size());
        batches[i].pCommandBufferInfos = lists[i].data();
    }
    auto& device = submission.device;
    return observed(device, submission.pass_on([&] {
        return device.next.QueueSubmit2(queue, count, batches.data(), fence);
    }));
}

HOOK(VkResult, WaitForFences, VkDevice handle, uint32_t count, const VkFence* fences, VkBool32 all,
     uint64_t timeout) {
    auto& device = device_of(handle);
    return observed(device, device.next.WaitForFences(handle, count, fences, all, timeout));
}

HOOK(VkResult, GetFenceStatus, VkDevice handle, VkFence fence) {
    auto& device = device_of(handle);
    return observed(device, device.next.GetFenceStatus(handle, fence));
}

HOOK(VkResult, WaitSemaphores, VkDevice handle, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
    auto& device = device_of(handle);
    return observed(device, device.next.WaitSemaphores(handle, info, timeout));
}

HOOK(VkResult, GetSemaphoreCounterValue, VkDevice handle, VkSemaphore semaphore, uint64_t* value) {
    auto& device = device_of(handle);
    return observed(device, device.next.GetSemaphoreCounterValue(handle, semaphore, value));
}

HOOK(VkResult, QueueWaitIdle, VkQueue queue) {
    auto& device = device_of(queue);
    return observed(device, device.next.QueueWaitIdle(queue));
}

HOOK(VkResult, DeviceWaitIdle, VkDevice handle) {
    auto& device = device_of(handle);
    return observed(device, device.next.DeviceWaitIdle(handle));
}

}  // namespace

void end_errands(Device& device, bool wait) {
    constexpr uint64_t PATIENCE = 5'000'000'000;  // nanoseconds
    device.errands.remove_if([&](const Errand& errand) {
        if (errand.fence && device.next.WaitForFences(device.handle, 1, &errand.fence, VK_TRUE,
                                                      wait ? PATIENCE : 0) == VK_TIMEOUT)
            return false;
        device.next.DestroyFence(device.handle, errand.fence, nullptr);
        device.next.DestroyCommandPool(device.handle, errand.pool, nullptr);
        return true;
    });
}
