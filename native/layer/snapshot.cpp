// Surrounds a selected dispatch with copies of its memory.
#include <functional>
#include <utility>

#include "command_log.hpp"
#include "device.hpp"
#include "gather.hpp"
#include "spool.hpp"

namespace {

constexpr VkDeviceSize SPAN_ALIGNMENT = 32;  // a multiple of every storage format's texel
constexpr const char* NO_MEMORY = "the driver could not allocate memory for its copies";

std::string label_of(const Recording& recording) {
    std::string text;
    for (const auto& label : recording.labels) text += (text.empty() ? "" : " > ") + label;
    if (!text.empty() && !recording.inserted_label.empty()) text += " > ";
    return text + recording.inserted_label;
}

std::string obstacle_of(Device& device, const Recording& recording, const Launch& launch) {
    if (!recording.pipeline) return "it uses a shader object, not a pipeline";
    if (recording.is_conditional) return "it is under conditional rendering";
    if (lookup(device.command_pools, recording.segments.pool).is_protected)
        return "its command buffer is protected";
    const auto counts = lookup(device.buffers, launch.indirect);
    if (launch.indirect && !(counts && counts->is_copyable))
        return "its indirect buffer cannot be copied";
    return recording.pipeline->obstacle;
}

Json push_constants(const Recording& recording) {
    auto push = recording.push;
    push.resize(recording.pipeline->push_bytes);
    std::vector<size_t> unset;
    for (size_t at = 0; at < push.size(); at += 4)
        if (at >= recording.is_pushed.size() || !recording.is_pushed[at]) unset.push_back(at);
    return Json().add("push", hexadecimal(push.data(), push.size())).add("unset_push", unset);
}

// Returns the size of the slot.
VkDeviceSize lay_out(const std::vector<Extent>& extents, Snapshot& snapshot) {
    VkDeviceSize end = SLOT_HEADER, total = 0;
    const auto place = [&end](VkDeviceSize size) {
        const auto start = (end + SPAN_ALIGNMENT - 1) / SPAN_ALIGNMENT * SPAN_ALIGNMENT;
        end = start + size;
        return start;
    };
    for (const auto& extent : extents) {
        const auto before = place(extent.size), after = extent.is_written ? place(extent.size) : 0;
        snapshot.spans.push_back({extent.size, before, after, extent.details, extent.place});
        total += extent.size;
    }
    if (const auto limit = spool().settings.max_dispatch_bytes; total > limit)
        snapshot.obstacle = "it reaches " + std::to_string(total >> 20) +
                            " MiB, and the limit is " + std::to_string(limit >> 20);
    return end;
}

void copy_extent(Device& device, VkCommandBuffer commands, const Extent& extent, const Slot& slot,
                 VkDeviceSize place) {
    for (auto [buffer, region] : extent.pieces) {
        region.dstOffset += slot.offset + place;
        device.next.CmdCopyBuffer(commands, buffer, slot.buffer(), 1, &region);
    }
    if (!extent.image) return;
    auto texels = extent.texels;
    texels.bufferOffset = slot.offset + place;
    device.next.CmdCopyImageToBuffer(commands, extent.image, VK_IMAGE_LAYOUT_GENERAL, slot.buffer(),
                                     1, &texels);
}

Step& add_step(Recording& recording, std::shared_ptr<const Pipeline> pipeline, Shape shape) {
    recording.kept.emplace_back();
    auto& step = recording.steps.emplace_back(Step{std::move(pipeline), shape});
    step.is_wanted =
        spool().settings.patterns.empty() || matches_pattern(step.name(), label_of(recording));
    step.runs_once = recording.usage & VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT;
    return step;
}

// `issue` makes the program's own call. By then, `commands` is the segment that has to get it.
void follow(VkCommandBuffer& commands, const Launch& launch,
            const std::function<void(Device&)>& issue) {
    const RecordedCall call(commands);
    auto& device = call.device;
    auto& recording = call.recording;
    const bool is_empty =
        !launch.indirect && !(launch.groups[0] && launch.groups[1] && launch.groups[2]);
    if (is_empty) return issue(device);
    auto& step = add_step(recording, recording.pipeline, shape_of(recording, launch));
    step.indirect = buffer_span(lookup(device.buffers, launch.indirect).get(),
                                {launch.indirect_offset, sizeof launch.groups});
    if (!recording.reservations.reserve(step.shape, step.is_wanted, step.runs_once))
        return issue(device);

    const auto snapshot = std::make_shared<Snapshot>();
    step.snapshot = snapshot;
    snapshot->obstacle = obstacle_of(device, recording, launch);
    snapshot->groups = launch.groups, snapshot->is_indirect = launch.indirect != VK_NULL_HANDLE;
    snapshot->label = label_of(recording);
    if (!snapshot->obstacle.empty()) return issue(device);
    snapshot->details.add("base_group", launch.base).merge(push_constants(recording));
    const auto extents = gather(device, recording, *snapshot);
    const auto size = lay_out(extents, *snapshot);
    if (!snapshot->obstacle.empty()) return issue(device);
    step.slot = take_slot(device, recording, size);
    commands = recording.segments.current;
    if (!step.slot) {
        snapshot->obstacle = NO_MEMORY;
        return issue(device);
    }

    full_barrier(device, commands);
    if (launch.indirect) {
        const VkBufferCopy counts{launch.indirect_offset, step.slot.offset + 4, 12};
        device.next.CmdCopyBuffer(commands, launch.indirect, step.slot.buffer(), 1, &counts);
    }
    for (size_t i = 0; i < extents.size(); ++i)
        copy_extent(device, commands, extents[i], step.slot, snapshot->spans[i].before);
    step.slot.mark(commands, STARTED);
    issue(device);
    full_barrier(device, commands);
    for (size_t i = 0; i < extents.size(); ++i)
        if (extents[i].is_written)
            copy_extent(device, commands, extents[i], step.slot, snapshot->spans[i].after);
    step.slot.mark(commands, FINISHED);
}

HOOK(void, CmdDispatch, VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    follow(commands, {{x, y, z}},
           [&](Device& device) { device.next.CmdDispatch(commands, x, y, z); });
}

HOOK(void, CmdDispatchBase, VkCommandBuffer commands, uint32_t base_x, uint32_t base_y,
     uint32_t base_z, uint32_t x, uint32_t y, uint32_t z) {
    follow(commands, {{x, y, z}, {base_x, base_y, base_z}}, [&](Device& device) {
        device.next.CmdDispatchBase(commands, base_x, base_y, base_z, x, y, z);
    });
}

HOOK(void, CmdDispatchIndirect, VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset) {
    follow(commands, {{}, {}, buffer, offset},
           [&](Device& device) { device.next.CmdDispatchIndirect(commands, buffer, offset); });
}

}  // namespace

void add_unfollowed_dispatch(Recording& recording, const std::string& command) {
    const auto stand_in = std::make_shared<Pipeline>();
    stand_in->name = command;
    auto& step = add_step(recording, stand_in, std::hash<std::string>()(command));
    if (!recording.reservations.reserve(step.shape, step.is_wanted, step.runs_once)) return;
    const auto snapshot = std::make_shared<Snapshot>();
    snapshot->obstacle = "the layer does not follow " + command;
    snapshot->label = label_of(recording);
    step.snapshot = snapshot;
}

void give_up(Step& step, const std::string& obstacle) {
    auto changed =
        step.snapshot ? std::make_shared<Snapshot>(*step.snapshot) : std::make_shared<Snapshot>();
    changed->obstacle = obstacle;
    step.snapshot = changed;
}

void relocate(Device& device, VkCommandBuffer commands, Step& step) {
    if (!step.slot) return;
    const auto earlier = std::exchange(step.slot, device.staging.take(device, step.slot.size));
    if (step.slot) return earlier.copy_to(commands, step.slot);
    give_up(step, NO_MEMORY);
}
