// A command buffer as the layer follows it, and the dispatches in it.
#pragma once

#include <array>

#include "contents.hpp"
#include "objects.hpp"
#include "segments.hpp"
#include "selection.hpp"
#include "staging.hpp"

// All that is known of a selected dispatch when its command is recorded.
struct Snapshot {
    struct Span {
        VkDeviceSize size, before, after;  // the last two are places in the slot; 0 for none
        Json details;
        Place place;
    };
    struct Watch {
        std::weak_ptr<Set> set;
        uint32_t binding;
        uint64_t updates;
    };

    std::string obstacle;  // why it cannot be followed
    std::string label;
    Json details;
    std::array<uint32_t, 3> groups{};
    bool is_indirect = false;
    std::vector<Span> spans;
    std::vector<Watch> watched;  // bindings that the program may still update
    std::vector<std::shared_ptr<Buffer>> kept;
    std::vector<VkDeviceAddress> addresses;  // of the buffers that are in the spans whole
};

struct Step {
    std::shared_ptr<const Pipeline> pipeline;
    Shape shape = 0;
    bool is_wanted = false;  // by its name or its label
    std::shared_ptr<const Snapshot> snapshot;
    Slot slot;
    bool runs_once = false;
    std::optional<Json> indirect;  // where its grid lies

    std::string name() const { return pipeline ? pipeline->name : "shader-object"; }
};

struct BoundSet {
    std::shared_ptr<Set> set;
    std::map<uint32_t, std::vector<uint32_t>> dynamic_offsets;  // by binding
    bool is_pushed = false;
};

// A command for the log. An empty one stands for the next of the recording's steps.
using KeptCommand = std::optional<Json>;

// From vkBeginCommandBuffer to the next reset.
struct Recording {
    VkCommandBufferUsageFlags usage = 0;
    std::shared_ptr<const Pipeline> pipeline;
    std::map<uint32_t, BoundSet> sets;
    std::vector<char> push, is_pushed;
    std::vector<std::string> labels;
    std::string inserted_label;
    bool is_conditional = false, is_suspended = false, is_in_render_pass = false;

    std::vector<Step> steps;
    Reservations reservations;
    std::vector<KeptCommand> kept;
    Segments segments;
    Slot end;                                        // says that the whole command buffer has run
    std::vector<std::shared_ptr<Recording>> shared;  // secondaries that others may run as well

    void keep(const Json& command) { kept.emplace_back(command); }
};

struct CommandPool {
    uint32_t family = 0;
    bool is_protected = false;
};

struct CommandBuffer {
    VkCommandPool pool = VK_NULL_HANDLE;
    bool is_primary = true;
    std::shared_ptr<Recording> recording;
};

// The arguments of vkCmdDispatch and its like.
struct Launch {
    std::array<uint32_t, 3> groups{}, base{};
    VkBuffer indirect = VK_NULL_HANDLE;
    VkDeviceSize indirect_offset = 0;
};

Recording& recording_of(Device& device, VkCommandBuffer commands);

// For a command that runs compute shaders in a way that the layer cannot record.
void add_unfollowed_dispatch(Recording& recording, const std::string& command);
// Adds commands that move a step's copies to a slot of their own, before it runs once more.
void relocate(Device& device, VkCommandBuffer commands, Step& step);
void give_up(Step& step, const std::string& obstacle);
