#include "machine.hpp"

namespace interpreter {

u32 Order::tick() {
    if (!++now) throw Refusal("more than 2^32 barriers and subgroup operations in one dispatch");
    return now;
}

void Order::restart() {
    now = 1, visible_ = 0;
    groups_.clear();
    std::fill(lanes_.begin(), lanes_.end(), Lane{});
}

void Order::start_group(i64 number) {
    start_ = met_ = tick();
    has_read_atomically_ = false;
    groups_.push_back({start_, 0, number});
}

std::size_t Order::position_of(u32 time) const {
    auto after = std::partition_point(groups_.begin(), groups_.end(),
                                      [&](const Group& g) { return g.start <= time; });
    return std::size_t(after - groups_.begin()) - 1;
}

void Order::fence(Span<const u16> lanes, u32 storage, bool reaches_workgroup) {
    tick();
    const u32 time = now;
    for (u32 kind = 0; kind < 2; ++kind) {
        if (!(storage >> kind & 1)) continue;
        for (u32 lane : lanes) {
            lanes_[lane].released_in_subgroup[kind] = time;
            if (reaches_workgroup) lanes_[lane].released[kind] = time;
        }
    }
}

void Order::meet(Span<const u16> lanes, bool is_workgroup) {
    const u32 time = tick();
    u32 visible = time;
    for (u32 lane : lanes) {
        Lane& each = lanes_[lane];
        each.met = time;
        for (u32 kind = 0; kind < 2; ++kind) {
            each.seen_by_subgroup[kind] = each.released_in_subgroup[kind];
            if (is_workgroup) each.seen_by_workgroup[kind] = each.released[kind];
        }
        visible = std::min(visible, each.released[1]);
    }
    if (is_workgroup) met_ = time;
    if (is_workgroup && lanes.count == lanes_.size()) visible_ = visible;
}

void Order::exchange(Span<const u16> lanes) {
    tick();
    for (u32 lane : lanes) lanes_[lane].exchanged = now;
}

void Order::update_atomically(u32 lane, bool writes) {
    has_read_atomically_ = true;
    const auto& released = lanes_[lane].released_in_subgroup;
    if (writes)
        groups_.back().published = std::max({groups_.back().published, released[0], released[1]});
}

bool Order::may_follow_by_atomics(const Access& earlier) const {
    // The atomic that publishes has the time of its own release.
    const u32 published = groups_[position_of(earlier.time)].published;
    return has_read_atomically_ && earlier.time < published + (earlier.manner >= Atomic);
}

bool Order::follows_exchange(const Access& read, const Access& later) const {
    return read.time >= start_ && in_one_subgroup(read, later) &&
           read.time < std::min(lanes_[read.lane].exchanged, lanes_[later.lane].exchanged);
}

bool Machine::report_race(const Op& op, const Spot& spot, const Access& earlier,
                          const Access& later, Clash clash) {
    if (earlier.manner >= Atomic && later.manner >= Atomic) return false;
    const bool is_same_team = earlier.is_by_team() && earlier.manner == later.manner &&
                              earlier.lane == later.lane && earlier.time >= order.group_start();
    const bool is_doubtful =
        (clash == Clash::WriteAfterRead && order.follows_exchange(earlier, later)) ||
        (clash != Clash::ReadAfterWrite && is_same_team);
    const bool by_atomics = order.may_follow_by_atomics(earlier);
    const Kind kind = is_doubtful || by_atomics          ? Kind::PossibleRace
                      : clash == Clash::WriteOfSameValue ? Kind::EqualRace
                                                         : Kind::Race;
    if (kind == Kind::Race && clash == Clash::WriteAfterRead) overtaken_loads.insert(earlier.site);
    if (is_new(kind, op))
        report(kind, op, later.lane,
               {spot.object, spot.memory->index, spot.offset, i64(clash), earlier.site,
                order.group_at(earlier.time), earlier.lane, earlier.is_by_team(),
                later.is_by_team(), order.follows_barrier(earlier), by_atomics,
                ((earlier.reference | later.reference) & Access::PRIVATE) != 0});
    return true;
}

}  // namespace interpreter
