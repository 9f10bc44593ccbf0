#include "staging.hpp"

#include <algorithm>
#include <atomic>

#include "device.hpp"
#include "spool.hpp"

namespace {

constexpr VkDeviceSize SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 32 << 20;
constexpr VkDeviceSize SLOT_ALIGNMENT = 64;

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

void full_barrier(Device& device, VkCommandBuffer commands) {
    const VkMemoryBarrier barrier{
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    device.next.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                                   0, 1, &barrier, 0, nullptr, 0, nullptr);
}
