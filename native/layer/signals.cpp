#include "signals.hpp"

#include <algorithm>
#include <utility>

#include "command_log.hpp"
#include "device.hpp"
#include "mapping.hpp"

namespace {

// What the host has learnt from one call. It is logged after a look at mapped memory, so that the
// host's writes before the call count as made while the device could still be at work.
class HostKnowledge : Lock {
public:
    explicit HostKnowledge(Device& device) : device_(device) {}

    void add(const SyncObject& object, uint64_t value = 0) {
        signals_.push_back(signal_json(object, value));
        is_external_ |= object.is_external;
    }

    void add(VkQueue queue) { queues_.push_back(queue_number(device_, queue)); }

    void log() {
        // A program may ask in a tight loop. The same answer tells it nothing new, unless there has
        // been a submission since.
        const auto wait =
            command_of_type("host-wait").add("signals", signals_).add("queues", queues_);
        const auto answer = std::pair(device_.submissions, wait.text());
        if (std::exchange(device_.last_wait, answer) == answer) return;
        look_at_mapped_memory(device_);
        if (is_external_) log_command(unfollowed_command("a wait for a shared semaphore or fence"));
        log_command(wait);
    }

private:
    Device& device_;
    std::vector<Json> signals_;
    std::vector<uint64_t> queues_;
    bool is_external_ = false;
};

void log_host_signal(Device& device, SyncObject& object, uint64_t value) {
    object.promised = std::max(object.promised, value);
    look_at_mapped_memory(device);
    log_command(command_of_type("host-signal").add("signal", signal_json(object, value)));
}

HOOK(VkResult, CreateSemaphore, VkDevice handle, const VkSemaphoreCreateInfo* info,
     Allocator allocator, VkSemaphore* made) {
    auto& device = device_of(handle);
    const auto result = device.next.CreateSemaphore(handle, info, allocator, made);
    if (result) return result;
    const auto* type = in_chain<VkSemaphoreTypeCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    const Lock lock;
    auto& semaphore = device.semaphores[*made];
    semaphore.is_timeline = type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
    semaphore.is_external =
        has_in_chain(info->pNext, VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO);
    if (semaphore.is_timeline) log_host_signal(device, semaphore, type->initialValue);
    return result;
}

HOOK(VkResult, CreateFence, VkDevice handle, const VkFenceCreateInfo* info, Allocator allocator,
     VkFence* made) {
    auto& device = device_of(handle);
    const auto result = device.next.CreateFence(handle, info, allocator, made);
    const Lock lock;
    if (!result)
        device.fences[*made].is_external =
            has_in_chain(info->pNext, VK_STRUCTURE_TYPE_EXPORT_FENCE_CREATE_INFO);
    return result;
}

HOOK(VkResult, ImportSemaphoreFdKHR, VkDevice handle, const VkImportSemaphoreFdInfoKHR* info) {
    auto& device = device_of(handle);
    const Lock lock;
    device.semaphores[info->semaphore].is_external = true;
    return device.next.ImportSemaphoreFdKHR(handle, info);
}

HOOK(VkResult, ImportFenceFdKHR, VkDevice handle, const VkImportFenceFdInfoKHR* info) {
    auto& device = device_of(handle);
    const Lock lock;
    device.fences[info->fence].is_external = true;
    return device.next.ImportFenceFdKHR(handle, info);
}

FORGETS(DestroySemaphore, VkSemaphore, semaphores)
FORGETS(DestroyFence, VkFence, fences)
FORGETS(DestroyEvent, VkEvent, events)

HOOK(VkResult, SignalSemaphore, VkDevice handle, const VkSemaphoreSignalInfo* info) {
    auto& device = device_of(handle);
    {
        const Lock lock;
        log_host_signal(device, device.semaphores[info->semaphore], info->value);
    }
    return device.next.SignalSemaphore(handle, info);
}

HOOK(VkResult, SetEvent, VkDevice handle, VkEvent event) {
    auto& device = device_of(handle);
    {
        const Lock lock;
        log_host_signal(device, device.events[event], 0);
    }
    return device.next.SetEvent(handle, event);
}

HOOK(VkResult, GetEventStatus, VkDevice handle, VkEvent event) {
    auto& device = device_of(handle);
    const auto result = device.next.GetEventStatus(handle, event);
    if (result == VK_EVENT_RESET) return result;
    if (result == VK_EVENT_SET) {
        HostKnowledge learnt(device);
        learnt.add(device.events[event]);
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, WaitForFences, VkDevice handle, uint32_t count, const VkFence* fences, VkBool32 all,
     uint64_t timeout) {
    auto& device = device_of(handle);
    const auto result = device.next.WaitForFences(handle, count, fences, all, timeout);
    if (!result) {
        HostKnowledge learnt(device);
        for (uint32_t i = 0; i < count; ++i)
            if (all || count == 1 || device.next.GetFenceStatus(handle, fences[i]) == VK_SUCCESS)
                learnt.add(device.fences[fences[i]]);
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, GetFenceStatus, VkDevice handle, VkFence fence) {
    auto& device = device_of(handle);
    const auto result = device.next.GetFenceStatus(handle, fence);
    if (!result) {
        HostKnowledge learnt(device);
        learnt.add(device.fences[fence]);
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, WaitSemaphores, VkDevice handle, const VkSemaphoreWaitInfo* info, uint64_t timeout) {
    auto& device = device_of(handle);
    const auto result = device.next.WaitSemaphores(handle, info, timeout);
    if (!result) {
        HostKnowledge learnt(device);
        for (uint32_t i = 0; i < info->semaphoreCount; ++i) {
            uint64_t reached = info->pValues[i];
            if (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT)
                device.next.GetSemaphoreCounterValue(handle, info->pSemaphores[i], &reached);
            if (reached >= info->pValues[i])
                learnt.add(device.semaphores[info->pSemaphores[i]], info->pValues[i]);
        }
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, GetSemaphoreCounterValue, VkDevice handle, VkSemaphore semaphore, uint64_t* value) {
    auto& device = device_of(handle);
    const auto result = device.next.GetSemaphoreCounterValue(handle, semaphore, value);
    if (!result) {
        HostKnowledge learnt(device);
        learnt.add(device.semaphores[semaphore], *value);
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, QueueWaitIdle, VkQueue queue) {
    auto& device = device_of(queue);
    const auto result = device.next.QueueWaitIdle(queue);
    if (!result) {
        HostKnowledge learnt(device);
        learnt.add(queue);
        learnt.log();
    }
    return observed(device, result);
}

HOOK(VkResult, DeviceWaitIdle, VkDevice handle) {
    auto& device = device_of(handle);
    const auto result = device.next.DeviceWaitIdle(handle);
    if (!result) {
        HostKnowledge learnt(device);
        for (const auto& each : device.queues) learnt.add(each.first);
        learnt.log();
    }
    return observed(device, result);
}

}  // namespace

Json signal_json(const SyncObject& object, uint64_t value, VkPipelineStageFlags2 stages) {
    auto signal = Json().add("id", object.number).add("stages", stages);
    if (object.is_timeline) signal.add("value", value);
    return signal;
}

uint64_t queue_number(Device& device, VkQueue queue) {
    auto& number = device.queues[queue];
    if (!number) number = next_object_number();
    return number;
}

bool may_be_waiting_for_host(const Device& device) {
    return std::any_of(device.semaphores.begin(), device.semaphores.end(), [](const auto& each) {
        return each.second.is_timeline && each.second.awaited > each.second.promised;
    });
}

VkResult observed(Device& device, VkResult result) {
    if (result == VK_NOT_READY || result == VK_TIMEOUT) return result;
    const Lock lock;
    device.is_lost |= result == VK_ERROR_DEVICE_LOST;
    collect(device.is_lost ? Urgency::AT_ONCE : Urgency::FINISHED);
    return result;
}
