// Which accesses the Vulkan memory model orders. Lockstep hides races, so no value is looked at.
#pragma once

#include <array>

#include "memory.hpp"
#include "program.hpp"

namespace interpreter {

enum Storage : u32 { InBuffers = 1, InShared = 2 };

class Order {
public:
    Order(u32 lanes, u32 subgroup_bits) : subgroup_bits_(subgroup_bits), lanes_(lanes) {}

    u32 now = 1;

    void restart();
    void start_group(i64 number);
    i64 group_at(u32 time) const { return groups_[position_of(time)].number; }
    u32 group_start() const { return start_; }
    u32 last_barrier() const { return met_; }
    // Whatever any invocation stored in shared memory before this time is visible to all.
    u32 visible_before() const { return visible_; }

    void fence(Span<const u16> lanes, u32 storage, bool reaches_workgroup);
    void meet(Span<const u16> lanes, bool is_workgroup);
    void exchange(Span<const u16> lanes);  // of values, in a subgroup operation
    void update_atomically(u32 lane, bool writes);

    HOT bool follows_write(const Access& write, const Access& later, bool is_shared) const {
        if (write.time < start_) return !write.time;
        // Vulkan memory model, "Location-Ordered": both accesses must be non-private.
        if ((write.reference | later.reference) & Access::PRIVATE && !write.is_by_team() &&
            !later.is_by_team())
            return write.lane == later.lane;
        const Lane& writer = lanes_[write.lane];
        if (write.time < writer.seen_by_workgroup[is_shared] || is_same_invocation(write, later))
            return true;
        return in_one_subgroup(write, later) && write.time < writer.seen_by_subgroup[is_shared] &&
               write.time < lanes_[later.lane].met;
    }

    // No device lets a write overtake a read across a control barrier, whatever its semantics.
    HOT bool follows_read(const Access& read, const Access& later) const {
        if (read.time < start_) return !read.time;
        if (read.time < met_ || is_same_invocation(read, later)) return true;
        if (read.is_by_team() && read.manner == later.manner && read.lane == later.lane)
            return true;
        return in_one_subgroup(read, later) &&
               read.time < std::min(lanes_[read.lane].met, lanes_[later.lane].met);
    }

    // Keeps the last reader, and the one before it that is hardest to be ordered with.
    HOT void remember_read(Word& word, const Access& read) const {
        const bool has_two_subgroups = (word.read.lane ^ word.distant_read.lane) >> subgroup_bits_;
        if (has_two_subgroups && word.distant_read.time >= met_ && word.read.manner < Atomic)
            return;
        if (distance(word.read, read) >= distance(word.distant_read, read))
            word.distant_read = word.read;
        word.read = read;
    }

    bool may_follow_by_atomics(const Access& earlier) const;
    bool follows_exchange(const Access& read, const Access& later) const;
    bool follows_barrier(const Access& earlier) const {
        return earlier.time >= start_ && earlier.time < met_;
    }

private:
    struct Lane {  // times; the arrays are for buffers and for shared memory
        std::array<u32, 2> released{}, released_in_subgroup{}, seen_by_workgroup{},
            seen_by_subgroup{};
        u32 met = 0, exchanged = 0;
    };
    struct Group {
        u32 start, published;  // accesses before this were released, and then an atomic was written
        i64 number;
    };

    static HOT bool is_same_invocation(const Access& a, const Access& b) {
        return a.lane == b.lane && !a.is_by_team() && !b.is_by_team();
    }
    HOT bool in_one_subgroup(const Access& a, const Access& b) const {
        if ((a.manner == ByWorkgroup || b.manner == ByWorkgroup) &&
            lanes_.size() > 1u << subgroup_bits_)
            return false;
        return !((a.lane ^ b.lane) >> subgroup_bits_);
    }
    HOT int distance(const Access& earlier, const Access& read) const {
        if (earlier.time < met_) return earlier.time && earlier.time < start_ ? 4 : 0;
        const u32 apart = earlier.lane ^ read.lane;
        return 1 + (apart != 0 || earlier.manner != read.manner) + (apart >> subgroup_bits_ != 0);
    }
    std::size_t position_of(u32 time) const;
    u32 tick();

    u32 subgroup_bits_, start_ = 1, met_ = 1;
    u32 visible_ = 0;
    bool has_read_atomically_ = false;
    std::vector<Lane> lanes_;
    std::vector<Group> groups_;
};

}  // namespace interpreter
