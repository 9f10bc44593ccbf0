// Runs one workgroup at a time in lockstep, with an invocation in each lane.
//
// A register is a slot. A slot holds either one cell that stands for all lanes, or columns with a
// cell for each lane. Slots share their columns, so a move copies nothing: an operation computes
// into fresh columns, and `assign` puts them in the slot.
//
// Addresses mostly differ from one iteration to the next by the same amount in all lanes. So a
// slot of exact integers may also have an addend, and adding to it takes no loop at all.
//
// A machine belongs to one thread. scheduler.hpp says how several of them share a dispatch.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "memory.hpp"
#include "program.hpp"
#include "races.hpp"
#include "trace.hpp"

namespace interpreter {

// What the checks report. Python puts it into words, and sets each finding's level. Note is only a
// marker: the kinds before it set `has_error`, after which values can no longer be trusted.
// clang-format off
#define EVENT_KINDS(X) \
    X(Race) X(Aliased) X(UndefinedOutput) X(UndefinedAddress) X(UndefinedBranch) X(BadIndex) \
    X(Outside) X(Misaligned) X(DivisionByZero) X(DivergentBarrier) X(DivergentMatrix) \
    X(Nonuniform) X(EndlessLoop) X(TensorRange) X(StoredTwice) X(MatrixOutside) X(VectorDecode) \
    X(BrokenTransfer) X(Note) X(GuardBand) X(StoreToInput) X(PossibleRace) X(EqualRace) \
    X(RobustIndex) X(RobustOutside) X(Overflow) X(NotANumber) X(FirstTransfer) X(OddStrides) \
    X(UnsetMember) X(Spin) X(LongLoop)
// clang-format on

#define X(name) name,
enum class Kind { EVENT_KINDS(X) };
#undef X
static_assert(int(Kind::LongLoop) < 32, "each kind is a bit of a word");

enum class Clash { ReadAfterWrite, WriteAfterRead, WriteAfterWrite, WriteOfSameValue };

struct Event {
    Kind kind;
    u32 site, lane;
    i64 group;
    std::vector<i64> values;
    u32 op;  // its index
};

struct Slot {
    Cell cell;                   // if it is uniform
    Columns* columns = nullptr;  // a uniform slot has them only once a vector loop has asked
    Range filled;                // the lanes for which a uniform slot's columns have its cell
    u64 addend = 0;              // to the bits of each cell in the columns
    bool is_uniform = true, is_pinned = false;

    HOT Cell operator[](u32 lane) const {
        if (is_uniform) return cell;
        Cell own = (*columns)[lane];
        own.bits += addend;
        return own;
    }
};

// Where a pointer leads. Without a memory, the access is skipped.
struct Spot {
    Memory* memory = nullptr;
    i64 offset = 0, object = 0;
    i64 start = 0, end = 0;  // of what it may reach
    Robustness robustness = Unprotected;
    bool is_uncertain = false;  // a device may access another place, so the value has no bound
    bool is_zero = false;       // robust access makes a load return zero, and drops a store
};

struct Shape {
    u32 lanes, subgroup_size;
    u32 layout;  // which assignment of matrix elements to invocations
    bool has_robust_matrices;
};

class Machine {
public:
    // An isolated machine forgets each workgroup before it runs the next one.
    Machine(const Program& program, Shape shape, const Resources& resources, bool is_isolated);

    const Program& program;
    const Shape shape;
    const u32 subgroup_bits;
    const bool is_isolated;
    ColumnPool registers;  // each has a cell for every lane
    ColumnPool scratch;    // of any size
    std::vector<Memory> memories;
    std::vector<Object> objects;
    std::vector<Slot> slots;
    Order order;
    std::optional<Trace> trace;
    std::vector<Event> events;
    Span<const u16> active;          // ascending
    Range range;                     // whole vectors that hold all the active lanes
    const u64* is_active = nullptr;  // for each lane, all ones or zero
    std::vector<u8> hints;  // by operation, for its kernel. They affect speed, and never a result
    const std::atomic<bool>* is_cancelled = nullptr;
    std::array<u32, 3> group_id{};
    u64 work = 0,
        changes = 0;  // the latter counts stores of new values, other than to a fixed register
    bool has_error = false;
    // The instructions whose loads a later store has raced with. A device may have loaded its
    // value.
    std::set<u32> overtaken_loads;
    // Those that an earlier run of the dispatch found. What they load is not judged.
    const std::set<u32>& doubted_loads;
    // While a decode function is given blocks outside their buffer, its overruns are only counted.
    std::optional<u32> overruns;

    // False if it had to be abandoned.
    bool run_group(i64 number, std::array<u32, 3> id);
    void start_trace(std::size_t limit, int focus);
    void execute(u32 routine, std::vector<u16> lanes);

    HOT Access access_by(const Op& op, u32 lane, u8 manner = Alone) const {
        return {order.now, op.site, u16(lane), manner, u8(op.flags >> REFERENCE_SHIFT)};
    }
    HOT bool is_doubted(const Op& op) const {
        return !doubted_loads.empty() && doubted_loads.count(op.site);
    }

    void activate(Span<const u16> lanes);
    // Runs a callback on these lanes. `prepare` sets its parameters, once they are the active ones.
    template <class Prepare>
    void call(u32 routine, Span<const u16> lanes, Prepare prepare) {
        const Waiting* const outer = std::exchange(waiting_, nullptr);
        activate(lanes);
        prepare();
        execute(routine, {lanes.begin(), lanes.end()});
        waiting_ = outer;
    }

    // Whether enough lanes are active for a vector loop to be quicker than visiting each.
    HOT bool is_dense() const {
        return active.count * 16 >= range.size() && vectors != Vectors::None;
    }

    // Whether lanes that are not active will still read what the slot holds.
    HOT bool has_idle_readers(const Slot& slot) const {
        if (!slot.is_pinned || active.count == live_) return false;
        return !waiting_ || is_awaited(u32(&slot - slots.data()));
    }

    // Whether one cell may stand for all lanes in this slot.
    HOT bool may_share(const Slot& slot) const { return !trace && !has_idle_readers(slot); }

    HOT void share(u32 number, const Cell& cell) {
        Slot& slot = slots[number];
        slot.cell = cell, slot.is_uniform = true, slot.addend = 0;
        if (slot.columns) registers.release(slot.columns), slot.columns = nullptr;
    }

    // Only the cells in the range of the active lanes are sure to be there.
    HOT Columns& columns_of(u32 number) {
        Slot& slot = slots[number];
        if (slot.is_uniform &&
            (!slot.columns || range.first < slot.filled.first || range.end > slot.filled.end))
            broadcast(slot, range);
        if (slot.addend) apply_addend(slot);
        return *slot.columns;
    }

    // Gives the active lanes of a slot these cells, and takes over one use of the columns.
    HOT void assign(u32 number, Columns* made) {
        Slot& slot = slots[number];
        if (has_idle_readers(slot)) return assign_to_some(number, made);
        if (slot.columns) registers.release(slot.columns);
        slot.columns = made, slot.is_uniform = false, slot.addend = 0;
    }

    // Makes a slot without idle readers one more user of these columns.
    HOT void refer(u32 number, Columns& columns, u64 addend) {
        ++columns.users;
        assign(number, &columns);
        slots[number].addend = addend;
    }

    // Whether the active lanes are exactly those of the range.
    HOT bool is_solid() const { return active.count == range.size() && vectors != Vectors::None; }

    // For the active lanes to write to, one by one. With `keeps_all`, they need not all do so.
    Columns& output(u32 number, bool keeps_all = false);

    // Whether any active lane has something other than zero in this field.
    HOT bool has_any(const Columns& columns, Field field) const {
        return columns.has(field) && any_active(columns.column(field), is_active, range);
    }

    // Calls `visit` with the active lanes of each subgroup, or of the workgroup.
    template <class Visit>
    void each_team(bool is_workgroup, Visit visit) {
        const Span<const u16> all = active;
        for (u32 first = 0, end = 0; first < all.count; first = end) {
            while (end < all.count && (is_workgroup || !((all[end] ^ all[first]) >> subgroup_bits)))
                ++end;
            visit(all.from(first, end - first));
        }
    }

    bool is_new(Kind kind, const Op& op) const { return !(reported_[op.index] >> int(kind) & 1); }
    void report(Kind kind, const Op& op, u32 lane, std::vector<i64> values = {});
    // What follows from the value that an error left open is no finding of its own.
    bool is_consequence(const Cell& cell) const { return has_error && !cell.is_exact(); }

    // unset.cpp
    void check_defined(Kind use, const Op& op, u32 lane, const Cell& cell);
    void mark_unwritten(const Op& op, const Spot& spot, Cell& cell);
    // bounds.cpp
    Spot resolve(const Op& op, u32 lane, const Cell& pointer, i64 object, i64 offset);
    bool check_index(const Op& op, u32 lane, const Cell& pointer, const Spot& spot);
    void check_region(const Op& op, u32 lane, const Spot& spot, int bytes, bool is_store);
    Spot locate(const Op& op, u32 lane, const Cell& pointer, int bytes, bool is_store);
    // races.cpp; false if it is none after all
    bool report_race(const Op& op, const Spot& spot, const Access& earlier, const Access& later,
                     Clash clash);
    // convergence.cpp
    bool check_team(const Op& op, Span<const u16> team, bool is_workgroup);
    void check_uniform(const Op& op, Span<const u16> team, u32 slot, i64 operand);
    // uncertainty.cpp
    bool is_unsure(u32 first_lane, u32 count) const;
    void unsettle(i64 object);
    void unsettle_stores_of(i64 routine);

    // transfers.cpp; these also make the nodes of the trace
    Cell load(const Op& op, const Spot& spot, const Access& access, u32 output, u32 address_node);
    void store(const Op& op, const Spot& spot, const Access& access, Cell cell, u32 address_node);
    // bulk_transfers.cpp; false if the loads need a closer look, and then nothing has happened
    bool load_many(const Op& op, Memory& memory, const Places& places, Columns* const* made);
    // Makes the stores up to the first that needs a closer look, and returns its position.
    std::size_t store_many(const Op& op, Memory& memory, const Places& places,
                           const Columns* const* values);

private:
    struct Abandoned {};
    struct Loop {
        u64 iterations, work, state;
    };
    // What the other way of a branch might have changed, up to where both ways meet.
    struct Region {
        u32 join;
        std::vector<u32> slots;
        std::vector<i64> objects;
        bool has_effects = false;  // other than on variables
    };
    struct Doubt {
        const Region* region = nullptr;
        u32 tag = 0;  // that its variables get
    };
    using Waiting = std::map<u32, std::vector<u16>>;

    struct UnwrittenRead {
        i64 site, memory, offset;
    };

    bool is_awaited(u32 slot) const;
    void forget_group();
    void broadcast(Slot& slot, Range lanes);
    void apply_addend(Slot& slot);
    void assign_to_some(u32 number, Columns* made);
    bool is_unanimous(u32 selector);
    void diverge(const Op& branch, u32 block, Waiting& waiting);
    void run_traced(const Op& op);
    u32 target_of(const Op& branch, u32 block, u32 lane);
    void watch_loop(u32 header, u32 previous);
    bool has_way_out(u32 header) const;
    u64 state_of(u32 header) const;
    const Region& region_after(u32 block);
    void collect_effects(u32 first_block, u32 end_block, Region& region) const;
    void become_unsure(u32 block, u32 lane, const Cell& condition);
    u32 steered_by(const Op& branch, u32 tag);
    void rejoin(u32 block);

    const Waiting* waiting_ = nullptr;  // all idle lanes; null while a callback is in hand
    std::vector<u64> all_active_, some_active_;
    std::vector<UnwrittenRead> unwritten_reads_;
    std::map<i64, std::vector<i64>> stores_of_routines_;
    std::vector<u32> reported_;
    std::vector<Loop> loops_;
    std::map<u32, Region> regions_;
    std::vector<Doubt> unsure_;
    std::vector<std::pair<const Op*, u32>> steerings_;  // a branch, and the tag of its condition
    u32 live_ = 0, unsure_count_ = 0;
    i64 group_ = 0;
    u64 work_before_group_ = 0;
    Memory* last_addressed_ = nullptr;
};

}  // namespace interpreter
