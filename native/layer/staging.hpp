// Memory that the device copies into and the host reads.
#pragma once

#include <memory>
#include <vector>

#include "hooks.hpp"

struct Device;

struct Chunk {
    Device* device;
    VkBuffer buffer = VK_NULL_HANDLE;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    char* mapped = nullptr;
    VkDeviceSize size = 0, used = 0;
    bool is_one_slot = false;
    ~Chunk();
};

// How far the device has come. It writes this to a slot's first word, after all that it vouches
// for.
enum Progress : uint32_t { WAITING, STARTED, FINISHED };

struct Slot {
    std::shared_ptr<Chunk> chunk;
    VkDeviceSize offset = 0, size = 0;

    explicit operator bool() const { return bool(chunk); }
    const char* bytes() const { return chunk->mapped + offset; }
    Progress progress() const;
    void rewind() const;
    // These add commands.
    void mark(VkCommandBuffer commands, Progress progress) const;
    void copy_to(VkCommandBuffer commands, const Slot& other) const;
};

constexpr VkDeviceSize SLOT_HEADER = 16;  // the progress, then the size of an indirect dispatch

// Hands out slots, from chunks that each go when their last slot does.
class Staging {
  public:
    // An empty slot if there is no memory for it.
    Slot take(Device& device, VkDeviceSize size);
    // For a dispatch that is being recorded. It may wait for an earlier one, to take its slot.
    Slot take_or_reuse(Device& device, VkDeviceSize size, bool can_do_without);

  private:
    std::shared_ptr<Chunk> current_;
};

// Orders everything before it with everything after it, the host's reads included.
void full_barrier(Device& device, VkCommandBuffer commands);
