// Runs one workgroup at a time in lockstep, with an invocation in each lane.
#pragma once

#include <map>
#include <optional>

#include "memory.hpp"
#include "program.hpp"
#include "races.hpp"
#include "trace.hpp"

namespace interpreter {

// What the checks report. Python puts it into words. From Note on, none is an error by itself.
#define EVENT_KINDS(X)                                                                            \
    X(Race)                                                                                       \
    X(UndefinedOutput)                                                                            \
    X(UndefinedAddress)                                                                           \
    X(UndefinedBranch) X(BadIndex) X(Outside) X(Misaligned) X(DivisionByZero) X(DivergentBarrier) \
        X(DivergentMatrix) X(Nonuniform) X(EndlessLoop) X(TensorRange) X(StoredTwice)             \
            X(MatrixOutside) X(VectorDecode) X(BrokenTransfer) X(Note) X(GuardBand)               \
                X(StoreToInput) X(PossibleRace) X(RobustIndex) X(RobustOutside) X(Overflow)       \
                    X(NotANumber) X(FirstTransfer) X(OddStrides) X(Spin)

#define X(name) name,
enum class Kind { EVENT_KINDS(X) };
#undef X

enum class Clash { ReadAfterWrite, WriteAfterRead, WriteAfterWrite, WriteOfSameValue };

struct Event {
    Kind kind;
    u32 site, lane;
    i64 group;
    std::vector<i64> values;
};

struct Slot {
    Cell* cells;
    u32 mask;  // 0 while all lanes have the value of the first
    bool is_pinned;

    HOT const Cell& operator[](u32 lane) const { return cells[lane & mask]; }
};

// Where a pointer leads. Without a memory, the access is skipped.
struct Spot {
    Memory* memory = nullptr;
    i64 offset = 0, object = 0;
    i64 start = 0, end = 0;  // of what it may reach
    Robustness robustness = Unprotected;
    bool is_open = false, is_zero = false;
};

struct Shape {
    u32 lanes, subgroup_size;
    u32 layout;  // which assignment of matrix elements to invocations
    bool has_robust_matrices;
};

class Machine {
public:
    Machine(const Program& program, Shape shape);

    const Program& program;
    const Shape shape;
    const u32 subgroup_bits;
    std::vector<Memory> memories;
    std::vector<Object> objects;
    std::vector<Slot> slots;
    Order order;
    std::optional<Trace> trace;
    std::vector<Event> events;
    Span<const u16> active;  // ascending
    std::array<u32, 3> group_id{};
    u64 work = 0,
        changes = 0;  // the latter counts stores of new values, other than to a fixed register
    bool has_error = false;
    // While a decode function is given blocks outside their buffer, its overruns are only counted.
    std::optional<u32> overruns;

    // False if it had to be abandoned.
    bool run_group(i64 number, std::array<u32, 3> id);
    void start_trace(std::size_t limit, int focus);
    void execute(u32 routine, std::vector<u16> lanes);

    // Whether the first lane may stand for all in this slot.
    HOT bool may_share(const Slot& slot) const {
        return !trace && (!slot.is_pinned || active.count == live_);
    }

    // For the active lanes to write to. The slots of operands are to be read afterwards.
    HOT Cell* output(u32 number, bool keeps_all = false) {
        Slot& slot = slots[number];
        if (!slot.mask && slot.is_pinned && (keeps_all || active.count != live_))
            std::fill_n(slot.cells + 1, shape.lanes - 1, slot.cells[0]);
        slot.mask = ~u32{0};
        return slot.cells;
    }

    HOT void share(u32 number, const Cell& cell) {
        slots[number].cells[0] = cell, slots[number].mask = 0;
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

    void run_traced(const Op& op);
    u32 target_of(const Op& branch, u32 block, u32 lane);
    void watch_loop(u32 header, u32 previous);
    u64 state_of(u32 header) const;
    const Region& region_after(u32 block);
    void collect_effects(u32 first_block, u32 end_block, Region& region) const;
    void become_unsure(u32 block, u32 lane, const Cell& condition);
    u32 steered_by(const Op& branch, u32 tag);
    void rejoin(u32 block);

    struct Free {
        void operator()(Cell* cells) const { std::free(cells); }
    };
    std::unique_ptr<Cell, Free> cells_;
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
