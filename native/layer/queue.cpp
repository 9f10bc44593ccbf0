// Submissions, which give dispatches their numbers, and put a command buffer's commands in the log.
#include <algorithm>
#include <utility>

#include "command_log.hpp"
#include "device.hpp"
#include "mapping.hpp"
#include "signals.hpp"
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

Json dispatch_command(const Run& run) {
    auto command = command_of_type("dispatch").add("number", run.number);
    if (run.step.indirect) command.add("indirect", *run.step.indirect);
    return command;
}

// One call of vkQueueSubmit or vkQueueSubmit2. For each batch, the hook names the semaphores that
// it waits for, starts it, adds its command buffers, names what it signals, and ends it. Then it
// calls `pass_on`. The layer's lock is held until then, so that no other thread's batch comes
// between.
class Submission {
public:
    explicit Submission(VkQueue queue) : device(device_of(queue)), queue_(queue) {
        collect(Urgency::FINISHED);  // before any slot is used again
        look_at_mapped_memory(device);
        ++device.submissions;
    }

    void add_wait(VkSemaphore handle, uint64_t value, VkPipelineStageFlags2 stages) {
        auto& semaphore = device.semaphores[handle];
        semaphore.awaited = std::max(semaphore.awaited, value);
        add_signal_of(semaphore, value, stages);
    }

    void add_signal(VkSemaphore handle, uint64_t value, VkPipelineStageFlags2 stages) {
        auto& semaphore = device.semaphores[handle];
        semaphore.promised = std::max(semaphore.promised, value);
        add_signal_of(semaphore, value, stages);
    }

    void start_batch() {
        log_.push_back(command_of_type("batch")
                           .add("queue", queue_number(device, queue_))
                           .add("waits", std::exchange(signals_, {})));
        note_external_signals();
    }

    void end_batch(VkFence fence) {
        if (fence) add_signal_of(device.fences[fence], 0, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
        note_external_signals();
        log_.push_back(command_of_type("batch-end").add("signals", std::exchange(signals_, {})));
    }

    // Returns a command buffer of the layer's that has to follow it, if any.
    VkCommandBuffer add(VkCommandBuffer commands, bool can_follow) {
        const auto buffer = lookup(device.command_buffers, commands);
        if (!buffer.recording) return VK_NULL_HANDLE;
        auto& recording = *buffer.recording;
        recording.reservations.release();
        Flight flight{queue_, recording.shared, {}, recording.end};
        flight.recordings.push_back(buffer.recording);
        for (const auto& command : recording.kept) {
            if (command) {
                log_.push_back(*command);
                continue;
            }
            const auto& run =
                flight.runs.emplace_back(run_of(device, recording.steps[flight.runs.size()]));
            log_.push_back(dispatch_command(run));
            if (run.is_taken) taken_.push_back(run.number);
        }
        if (flight.runs.empty()) return VK_NULL_HANDLE;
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
        device.flights.push_back(std::move(flight));
        has_dispatches_ = true;
        return follower;
    }

    template <typename Submit>
    VkResult pass_on(const Submit& submit) {
        log_commands(log_, taken_);
        if (has_dispatches_) expect_progress();
        lock_.unlock();
        const VkResult result = submit();
        for (auto& errand : errands_) {
            const VkFenceCreateInfo info{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
            if (!result && !device.next.CreateFence(device.handle, &info, nullptr, &errand.fence))
                device.next.QueueSubmit(queue_, 0, nullptr, errand.fence);
        }
        lock_.lock();
        device.errands.splice(device.errands.end(), errands_);
        end_errands(device, false);
        const auto is_own = [this](const Flight& flight) {
            return flight.queue == queue_ && !flight.is_submitted;
        };
        if (result && result != VK_ERROR_DEVICE_LOST) {
            device.flights.remove_if(is_own);
            for (const uint64_t number : taken_) spool().log("empty", Json().add("number", number));
            log_command(unfollowed_command("a submission that failed"));
        }
        for (auto& flight : device.flights) flight.is_submitted |= is_own(flight);
        return observed(device, result);
    }

    Device& device;

private:
    void add_signal_of(const SyncObject& object, uint64_t value, VkPipelineStageFlags2 stages) {
        signals_.push_back(signal_json(object, value, stages));
        has_external_signal_ |= object.is_external;
    }

    void note_external_signals() {
        if (std::exchange(has_external_signal_, false))
            log_.push_back(unfollowed_command("a semaphore or fence that is shared with others"));
    }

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
        for (auto& run : flight.runs) {
            if (run.is_taken && run.step.slot && !commands)
                give_up(run.step, "its command buffer could not be followed");
            if (!run.is_taken || !commands) run.step.slot = {};
            relocate(device, commands, run.step);
            if (run.step.slot) errands_.back().slots.push_back(run.step.slot);
        }
        flight.end = commands ? device.staging.take(device, SLOT_HEADER) : Slot();
        if (flight.end)
            flight.end.mark(commands, FINISHED), errands_.back().slots.push_back(flight.end);
        if (commands) device.next.EndCommandBuffer(commands);
        return commands;
    }

    std::unique_lock<std::recursive_mutex> lock_{state_mutex()};
    VkQueue queue_;
    std::list<Errand> errands_;
    std::vector<Json> log_, signals_;
    std::vector<uint64_t> taken_;
    bool has_dispatches_ = false, has_external_signal_ = false;
};

// Returns the batch's command buffers, with the layer's own among them.
std::vector<VkCommandBuffer> add_batch(Submission& submission, const VkSubmitInfo& batch) {
    const auto* stated = in_chain<VkTimelineSemaphoreSubmitInfo>(
        batch.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
    const auto values = stated ? *stated : VkTimelineSemaphoreSubmitInfo{};
    for (uint32_t i = 0; i < batch.waitSemaphoreCount; ++i) {
        const auto value = i < values.waitSemaphoreValueCount ? values.pWaitSemaphoreValues[i] : 0;
        submission.add_wait(batch.pWaitSemaphores[i], value, batch.pWaitDstStageMask[i]);
    }
    submission.start_batch();
    const bool has_masks = has_in_chain(batch.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
    std::vector<VkCommandBuffer> list;
    for (uint32_t i = 0; i < batch.commandBufferCount; ++i) {
        list.push_back(batch.pCommandBuffers[i]);
        if (const auto follower = submission.add(list.back(), !has_masks)) list.push_back(follower);
    }
    for (uint32_t i = 0; i < batch.signalSemaphoreCount; ++i) {
        const auto value =
            i < values.signalSemaphoreValueCount ? values.pSignalSemaphoreValues[i] : 0;
        submission.add_signal(batch.pSignalSemaphores[i], value,
                              VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
    }
    return list;
}

std::vector<VkCommandBufferSubmitInfo> add_batch(Submission& submission,
                                                 const VkSubmitInfo2& batch) {
    for (uint32_t i = 0; i < batch.waitSemaphoreInfoCount; ++i) {
        const auto& wait = batch.pWaitSemaphoreInfos[i];
        submission.add_wait(wait.semaphore, wait.value, wait.stageMask);
    }
    submission.start_batch();
    std::vector<VkCommandBufferSubmitInfo> list;
    for (uint32_t i = 0; i < batch.commandBufferInfoCount; ++i) {
        list.push_back(batch.pCommandBufferInfos[i]);
        if (const auto follower = submission.add(list.back().commandBuffer, true))
            list.push_back({VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, follower});
    }
    for (uint32_t i = 0; i < batch.signalSemaphoreInfoCount; ++i) {
        const auto& signal = batch.pSignalSemaphoreInfos[i];
        submission.add_signal(signal.semaphore, signal.value, signal.stageMask);
    }
    return list;
}

void add_fence_alone(Submission& submission, VkFence fence) {
    submission.start_batch();
    submission.end_batch(fence);
}

HOOK(VkResult, QueueSubmit, VkQueue queue, uint32_t count, const VkSubmitInfo* given,
     VkFence fence) {
    Submission submission(queue);
    std::vector<VkSubmitInfo> batches(given, given + count);
    std::vector<std::vector<VkCommandBuffer>> lists(count);
    for (uint32_t i = 0; i < count; ++i) {
        lists[i] = add_batch(submission, given[i]);
        submission.end_batch(i + 1 == count ? fence : VK_NULL_HANDLE);
        batches[i].commandBufferCount = uint32_t(lists[i].size());
        batches[i].pCommandBuffers = lists[i].data();
    }
    if (count == 0) add_fence_alone(submission, fence);
    return submission.pass_on(
        [&] { return submission.device.next.QueueSubmit(queue, count, batches.data(), fence); });
}

HOOK(VkResult, QueueSubmit2, VkQueue queue, uint32_t count, const VkSubmitInfo2* given,
     VkFence fence) {
    Submission submission(queue);
    std::vector<VkSubmitInfo2> batches(given, given + count);
    std::vector<std::vector<VkCommandBufferSubmitInfo>> lists(count);
    for (uint32_t i = 0; i < count; ++i) {
        lists[i] = add_batch(submission, given[i]);
        submission.end_batch(i + 1 == count ? fence : VK_NULL_HANDLE);
        batches[i].commandBufferInfoCount = uint32_t(lists[i].size());
        batches[i].pCommandBufferInfos = lists[i].data();
    }
    if (count == 0) add_fence_alone(submission, fence);
    return submission.pass_on(
        [&] { return submission.device.next.QueueSubmit2(queue, count, batches.data(), fence); });
}

HOOK(VkResult, QueueBindSparse, VkQueue queue, uint32_t count, const VkBindSparseInfo* infos,
     VkFence fence) {
    auto& device = device_of(queue);
    {
        const Lock lock;
        // Their signals are not in the log, so each later wait for them counts as not followed.
        for (const auto* info = infos; info < infos + count; ++info)
            for (uint32_t i = 0; i < info->signalSemaphoreCount; ++i)
                device.semaphores[info->pSignalSemaphores[i]].is_external = true;
        if (fence) device.fences[fence].is_external = true;
        log_command(unfollowed_command("vkQueueBindSparse"));
    }
    return device.next.QueueBindSparse(queue, count, infos, fence);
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
