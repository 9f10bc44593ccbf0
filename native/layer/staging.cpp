#include "staging.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

#include "device.hpp"
#include "spool.hpp"

namespace {

constexpr VkDeviceSize SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 32 << 20;
constexpr VkDeviceSize SLOT_ALIGNMENT = 64;
constexpr VkDeviceSize LARGE_SHARE = 64;  // a slot is large from this part of the ample memory on
constexpr auto WAIT_FOR_A_SLOT = std::chrono::seconds(20);

int readable_type(const Device& device, uint32_t allowed) {
    const VkMemoryPropertyFlags needed =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    for (const auto wanted : {needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, needed})
        for (uint32_t i = 0; i < device.memory_types.memoryTypeCount; ++i)
            if (allowed >> i & 1 &&
                (device.memory_types.memoryTypes[i].propertyFlags & wanted) == wanted)
                return int(i);
    return -1;
}

std::shared_ptr<Chunk> new_chunk(Device& device, VkDeviceSize size) {
    std::shared_ptr<Chunk> chunk(new Chunk{&device});
    VkBufferCreateInfo info{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO};
    info.size = size;
    info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    if (device.next.CreateBuffer(device.handle, &info, nullptr, &chunk->buffer)) return {};

    VkMemoryRequirements needs;
    device.next.GetBufferMemoryRequirements(device.handle, chunk->buffer, &needs);
    const int type = readable_type(device, needs.memoryTypeBits);
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                       uint32_t(type)};
    void* mapped = nullptr;
    if (type < 0 || device.next.AllocateMemory(device.handle, &request, nullptr, &chunk->memory) ||
        device.next.BindBufferMemory(device.handle, chunk->buffer, chunk->memory, 0) ||
        device.next.MapMemory(device.handle, chunk->memory, 0, VK_WHOLE_SIZE, 0, &mapped))
        return {};
    chunk->mapped = static_cast<char*>(mapped);
    device.staging_bytes += chunk->size = size;
    return chunk;
}

std::shared_ptr<Chunk> spare_chunk(Device& device, VkDeviceSize size) {
    auto& spare = device.spare_chunks;
    spare.remove_if([](const auto& each) { return each.expired(); });
    const auto found = std::find_if(spare.begin(), spare.end(),
                                    [size](const auto& each) { return each.lock()->size >= size; });
    if (found == spare.end()) return {};
    const auto chunk = found->lock();
    spare.erase(found);
    return chunk;
}

bool will_be_spare(const Device& device, VkDeviceSize size) {
    for (const auto& flight : device.flights)
        for (const auto& run : flight.runs)
            if (run.step.frees_a_chunk() && run.step.slot.chunk->size >= size) return true;
    return false;
}

// A program may record far ahead of the device, and bind hundreds of megabytes to each dispatch.
// The device may also be waiting for the program, so one wait in vain is the last.
std::shared_ptr<Chunk> awaited_chunk(Device& device, VkDeviceSize size) {
    const auto deadline = std::chrono::steady_clock::now() + WAIT_FOR_A_SLOT;
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
        collect(Urgency::WATCHING);
        if (const auto chunk = spare_chunk(device, size)) return chunk;
        device.has_waited_in_vain |= std::chrono::steady_clock::now() > deadline;
        if (device.has_waited_in_vain || !will_be_spare(device, size)) return {};
    }
}

}  // namespace

Chunk::~Chunk() {
    device->next.DestroyBuffer(device->handle, buffer, nullptr);
    device->next.FreeMemory(device->handle, memory, nullptr);
    device->staging_bytes -= size;
}

Progress Slot::progress() const {
    const auto word = *reinterpret_cast<const volatile uint32_t*>(bytes());
    std::atomic_thread_fence(std::memory_order_acquire);
    return Progress(word);
}

void Slot::rewind() const {
    *reinterpret_cast<volatile uint32_t*>(chunk->mapped + offset) = WAITING;
}

void Slot::mark(VkCommandBuffer commands, Progress progress) const {
    full_barrier(*chunk->device, commands);
    chunk->device->next.CmdFillBuffer(commands, chunk->buffer, offset, 4, progress);
    full_barrier(*chunk->device, commands);
}

void Slot::copy_to(VkCommandBuffer commands, const Slot& other) const {
    const VkBufferCopy region{offset + 4, other.offset + 4, size - 4};
    chunk->device->next.CmdCopyBuffer(commands, chunk->buffer, other.chunk->buffer, 1, &region);
    other.mark(commands, FINISHED);
}

Slot Staging::take(Device& device, VkDeviceSize size) {
    const auto room = (size + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT;
    auto chunk = current_;
    if (!chunk || chunk->used + room > chunk->size) {
        const bool is_marker = size <= SLOT_HEADER;
        if (!is_marker && device.staging_bytes + room > spool().settings.max_staging_bytes)
            return {};
        const auto usual =
            chunk && !is_marker ? std::min(2 * chunk->size, LARGEST_CHUNK) : SMALLEST_CHUNK;
        if (!(chunk = new_chunk(device, std::max(room, usual)))) return {};
        current_ = chunk;
    }
    const Slot slot{chunk, chunk->used, size};
    chunk->used += room;
    slot.rewind();
    return slot;
}

Slot Staging::take_or_reuse(Device& device, VkDeviceSize size, bool can_do_without) {
    const auto& settings = spool().settings;
    if (size < settings.ample_staging_bytes / LARGE_SHARE) return take(device, size);
    const auto room = size + size / 16;  // so that it also fits dispatches of nearly this size
    std::shared_ptr<Chunk> chunk;
    if (device.staging_bytes + room > settings.ample_staging_bytes) {
        chunk = awaited_chunk(device, size);
        if (!chunk && can_do_without) return {};
    }
    if (!chunk && device.staging_bytes + room <= settings.max_staging_bytes)
        chunk = new_chunk(device, room);
    if (!chunk) return {};
    chunk->is_one_slot = true;
    const Slot slot{chunk, 0, size};
    slot.rewind();
    return slot;
}

void full_barrier(Device& device, VkCommandBuffer commands) {
    const VkMemoryBarrier barrier{
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    device.next.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                                   0, 1, &barrier, 0, nullptr, 0, nullptr);
}
