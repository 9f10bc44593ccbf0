// Cuts a command buffer into segments, so that the memory for its copies stays bounded.
//
// A program may record a hundred dispatches at a time, and bind hundreds of megabytes to each.
// Their copies would not fit into memory together, and Vulkan has no safe way to make a device wait
// for the host in the middle of a command buffer. So once the copies of a command buffer reach the
// ample size, the layer ends it, and sends the program's further commands to a new one from the
// same pool. All the segments use the same memory for their copies. At submission they run one by
// one, and each is saved before the next begins.
//
// A new command buffer has no state, so the layer binds the compute state again. A command buffer
// is not cut after a command whose state the layer cannot restore.
//
// All of these functions need the layer's lock.
#pragma once

#include <array>
#include <functional>
#include <utility>
#include <vector>

#include "staging.hpp"

struct Recording;

// A command that sets compute state. It replaces an earlier one with the same key.
using StateKey = std::array<uint32_t, 4>;
using StateCommand = std::function<void(VkCommandBuffer)>;

// One that has been ended by a cut.
struct Segment {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    size_t steps_end = 0;  // the index of the first step after it
    Slot end;              // says that all of it has run
};

struct Segments {
    struct Region {
        Slot slot;
        VkDeviceSize used = 0;  // by the current segment
    };

    bool can_cut = false;
    VkCommandPool pool = VK_NULL_HANDLE;
    VkCommandBuffer current = VK_NULL_HANDLE;  // where commands go; the program's, until a cut
    std::vector<Segment> ended;
    std::vector<std::pair<StateKey, StateCommand>> state;

    VkDeviceSize current_bytes = 0;
    std::vector<Slot> held;       // all that has been taken from the staging pool
    std::vector<Region> regions;  // those of them that are worth using again

    void remember(StateKey key, StateCommand command);
};

// The slot for the recording's last step. This may cut the command buffer just before that step.
Slot take_slot(Device& device, Recording& recording, VkDeviceSize size);
// Frees the layer's command buffers. The program must be resetting or freeing its own.
void free_segments(Device& device, Segments& segments);
