#include "staging.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "device.hpp"
#include "signals.hpp"
#include "spool.hpp"

namespace {

constexpr VkDeviceSize SMALLEST_CHUNK = 64 << 10, LARGEST_CHUNK = 128 << 20;
// The device may be waiting for the program in a way that the layer cannot see.
constexpr auto LONGEST_WAIT_WITHOUT_PROGRESS = std::chrono::seconds(60);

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
    chunk->size = chunk->gaps[0] = size;
    return chunk;
}

// The number of the first submitted dispatch that will release a slot when it has finished.
std::optional<uint64_t> next_to_release(const Device& device) {
    for (const auto& flight : device.flights)
        for (const auto& run : flight.runs)
            if (flight.is_submitted &&
                ((run.step.runs_once && run.step.slot) || !flight.releases.empty()))
                return run.number;
    return std::nullopt;
}

}  // namespace

Chunk::~Chunk() {
    device->next.DestroyBuffer(device->handle, buffer, nullptr);
    device->next.FreeMemory(device->handle, memory, nullptr);
}

void Lease::release() {
    if (!size) return;
    auto& gaps = chunk->gaps;
    const auto own = gaps.emplace(offset, std::exchange(size, 0)).first;
    const auto join_with_next = [&gaps](auto gap) {
        const auto next = std::next(gap);
        if (next == gaps.end() || gap->first + gap->second != next->first) return;
        gap->second += next->second;
        gaps.erase(next);
    };
    join_with_next(own);
    if (own != gaps.begin()) join_with_next(std::prev(own));
}

Progress Slot::progress() const {
    const auto word = *reinterpret_cast<const volatile uint32_t*>(bytes());
    std::atomic_thread_fence(std::memory_order_acquire);
    return Progress(word);
}

void Slot::rewind() const {
    *reinterpret_cast<volatile uint32_t*>(lease->chunk->mapped + offset) = WAITING;
}

void Slot::mark(VkCommandBuffer commands, Progress progress) const {
    auto& device = *lease->chunk->device;
    full_barrier(device, commands);
    device.next.CmdFillBuffer(commands, buffer(), offset, 4, progress);
    full_barrier(device, commands);
}

void Slot::copy_to(VkCommandBuffer commands, const Slot& other) const {
    const VkBufferCopy region{offset + 4, other.offset + 4, size - 4};
    lease->chunk->device->next.CmdCopyBuffer(commands, buffer(), other.buffer(), 1, &region);
    other.mark(commands, FINISHED);
}

Slot StagingPool::take_from_gap(VkDeviceSize size) {
    const auto room = room_for(size);
    for (const auto& chunk : chunks_) {
        const auto gap = std::find_if(chunk->gaps.begin(), chunk->gaps.end(),
                                      [room](const auto& each) { return each.second >= room; });
        if (gap == chunk->gaps.end()) continue;
        const auto [offset, gap_size] = *gap;
        chunk->gaps.erase(gap);
        if (gap_size > room) chunk->gaps[offset + room] = gap_size - room;
        Slot slot{std::shared_ptr<Lease>(new Lease{chunk, offset, room}), offset, size};
        slot.rewind();
        return slot;
    }
    return {};
}

Slot StagingPool::take(Device& device, VkDeviceSize size) {
    if (auto slot = take_from_gap(size)) return slot;
    // A little more than it needs, so that the chunk also fits dispatches of nearly this size.
    const auto wanted = room_for(size + size / 16);
    const auto chunk =
        new_chunk(device, std::max(wanted, std::clamp(bytes_, SMALLEST_CHUNK, LARGEST_CHUNK)));
    if (!chunk) return {};
    chunks_.push_back(chunk);
    bytes_ += chunk->size;
    return take_from_gap(size);
}

Slot StagingPool::wait_and_take(Device& device, VkDeviceSize size) {
    std::optional<uint64_t> awaited;
    auto since = std::chrono::steady_clock::now();
    for (;;) {
        if (auto slot = take_from_gap(size)) return slot;
        if (bytes_ + size <= spool().settings.ample_staging_bytes)
            if (auto slot = take(device, size)) return slot;
        const auto next = next_to_release(device);
        if (!next || next == awaited_in_vain_ || device.is_lost || may_be_waiting_for_host(device))
            return take(device, size);
        const auto now = std::chrono::steady_clock::now();
        if (std::exchange(awaited, next) != next) since = now;
        if (now - since > LONGEST_WAIT_WITHOUT_PROGRESS) awaited_in_vain_ = next;
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        collect(is_crashing() ? Urgency::AT_ONCE : Urgency::WATCHING);
    }
}

void StagingPool::trim() {
    for (size_t i = chunks_.size(); i-- > 0 && bytes_ > spool().settings.ample_staging_bytes;) {
        if (chunks_[i].use_count() > 1) continue;
        bytes_ -= chunks_[i]->size;
        chunks_.erase(chunks_.begin() + std::ptrdiff_t(i));
    }
}

void full_barrier(Device& device, VkCommandBuffer commands) {
    const VkMemoryBarrier barrier{
        VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
    device.next.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                   VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                                   0, 1, &barrier, 0, nullptr, 0, nullptr);
}
