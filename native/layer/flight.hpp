// Command buffers that have been submitted, until their dispatches are in the spool.
//
// A submission must not wait for the device, which may be waiting for the program. The layer looks
// at the progress marks: whenever the program could learn of progress, and from a thread.
#pragma once

#include <chrono>
#include <deque>

#include "recording.hpp"
#include "watcher.hpp"

struct Run {
    Step step;
    uint64_t number = 0;
    bool is_taken = false;
    std::vector<Json> uncopied;  // addresses that the shader could follow, and that have no copy
};

struct Flight {
    VkQueue queue = VK_NULL_HANDLE;
    std::vector<std::shared_ptr<Recording>> recordings;  // whose slots it writes
    std::deque<Run> runs;                                // those that may not have finished
    Slot end;
    std::optional<std::chrono::steady_clock::time_point> stuck_since;
    bool are_inputs_saved = false;  // of the first run
    std::vector<Slot> releases;     // when it has ended
    bool is_submitted = false;      // the driver has it
};

// After a submission. The watcher logs it, so that the program pays for no write.
void expect_progress();
