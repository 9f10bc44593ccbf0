// Semaphores, fences and events, and the calls by which the host waits for them or signals them.
#pragma once

#include "objects.hpp"

// For the log. The value counts only for a timeline semaphore.
Json signal_json(const SyncObject& object, uint64_t value = 0,
                 VkPipelineStageFlags2 stages = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
uint64_t queue_number(Device& device, VkQueue queue);

// Whether a submitted batch waits for a value that nothing has yet been asked to signal. The layer
// must not wait for the device then, since the program's next call may be what signals it.
bool may_be_waiting_for_host(const Device& device);

// Saves the dispatches that have finished, after any call from which the program can learn of that.
// Returns `result`.
VkResult observed(Device& device, VkResult result);
