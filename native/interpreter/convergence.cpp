// What all invocations of a scope must do together, and loops that do not end.
#include "machine.hpp"

namespace interpreter {
namespace {

// A loop is given up after so many iterations, or after fewer if they were so much work. That is
// much sooner if an error may have sent it astray.
constexpr u64 MAX_ITERATIONS = 1 << 27, MANY_ITERATIONS = 1 << 21, MUCH_WORK = 24'000'000'000;
constexpr u64 HASTE = 256, MAX_WORK = 500'000'000'000;

// Immediates: whether it is for the workgroup, the Storage that it orders, whether that reaches
// the workgroup, and whether it also waits.
void barrier(Machine& machine, const Op& op) {
    const bool is_workgroup = op.immediate[0];
    if (op.immediate[1]) machine.order.fence(machine.active, u32(op.immediate[1]), op.immediate[2]);
    if (!op.immediate[3]) return;
    if (is_workgroup && machine.active.count != machine.shape.lanes) {
        u32 absent = 0;
        while (absent < machine.active.count && machine.active[absent] == absent) ++absent;
        machine.report(Kind::DivergentBarrier, op, machine.active[0],
                       {machine.active.count, machine.shape.lanes, absent});
    }
    machine.order.meet(machine.active, is_workgroup);
}

}  // namespace

void add_barriers(Table& table) { table.push_back({"Barrier", barrier, nullptr, 4}); }

bool Machine::check_team(const Op& op, Span<const u16> team, bool is_workgroup) {
    const u32 size = is_workgroup ? shape.lanes : shape.subgroup_size,
              first = team[0] / size * size;
    if (team.count == size) return true;
    u32 absent = 0;
    while (absent < team.count && team[absent] == first + absent) ++absent;
    report(Kind::DivergentMatrix, op, team[0], {team.count, size, first + absent, is_workgroup});
    return false;
}

void Machine::check_uniform(const Op& op, Span<const u16> team, u32 number, i64 operand) {
    const Slot& slot = slots[number];
    if (slot.is_uniform) return check_defined(Kind::UndefinedAddress, op, team[0], slot.cell);
    const u64* bits = slot.columns->column(Bits);
    auto agrees = [&](u32 lane) { return bits[lane] == bits[team[0]]; };
    if (!slot.columns->has(Tags) && std::all_of(team.begin(), team.end(), agrees)) return;
    const Cell first = slot[team[0]];
    for (u32 lane : team) {
        check_defined(Kind::UndefinedAddress, op, lane, slot[lane]);
        if (slot[lane].bits == first.bits || is_consequence(slot[lane]) || is_consequence(first))
            continue;
        return report(Kind::Nonuniform, op, lane,
                      {operand, team[0], i64(first.bits), i64(slot[lane].bits)});
    }
}

u64 Machine::state_of(u32 header) const {
    Region loop;
    collect_effects(header, program.blocks[header].loop_end, loop);
    u64 hash = changes * 0x9e3779b97f4a7c15 + active.count;
    for (u32 slot : loop.slots) {
        if (!program.is_live(slot, header)) continue;
        for (u32 lane : active)
            hash = (hash ^ slots[slot][lane].bits) * 0x9e3779b97f4a7c15, hash ^= hash >> 29;
    }
    return hash;
}

void Machine::watch_loop(u32 header, u32 previous) {
    Loop& loop = loops_[header];
    if (previous < header) {
        loop = {0, work, 0};
        return;
    }
    const u64 iterations = ++loop.iterations;
    if (work - work_before_group_ > MAX_WORK)
        throw Unfinished("one workgroup takes more than a few minutes");
    if (is_cancelled && is_cancelled->load(std::memory_order_relaxed)) throw Abandoned{};
    if (iterations < 1024) return;
    auto is_power = [](u64 number) { return !(number & (number - 1)); };
    if (is_power(iterations)) loop.state = state_of(header);
    const bool repeats = is_power(iterations - 12) && loop.state == state_of(header);
    const bool is_endless = repeats || (iterations == 1024 && !has_way_out(header));
    const u64 haste = has_error ? HASTE : 1;
    if (!is_endless && iterations * haste < MAX_ITERATIONS &&
        (iterations * haste < MANY_ITERATIONS || (work - loop.work) * haste < MUCH_WORK))
        return;

    const Block &first = program.blocks[header], &last = program.blocks[first.loop_end - 1];
    const auto start = program.ops.begin() + first.first, end = program.ops.begin() + last.last;
    const auto poll = std::find_if(start, end, [](const Op& op) { return op.flags & Volatile; });
    // With one invocation in all, there is nobody to wait for; Python knows whether that is so.
    if (repeats && poll != end)
        report(Kind::Spin, *poll, active[0], {i64(iterations), repeats});
    else
        report(is_endless ? Kind::EndlessLoop : Kind::LongLoop, program.ops[first.last], active[0],
               {i64(iterations), repeats});
    throw Abandoned{};
}

// Whether a branch of the loop can lead out of it, for any values of the variables.
bool Machine::has_way_out(u32 header) const {
    const u32 end = program.blocks[header].loop_end;
    for (u32 block = header; block < end; ++block) {
        const Op& branch = program.ops[program.blocks[block].last];
        Span<const i64> targets = program.targets(program.blocks[block]);
        if (targets.count == 2 && branch.in[0] < program.constants.size() &&
            slots[branch.in[0]].cell.is_exact())
            targets = targets.from(slots[branch.in[0]].cell.bits == u64(branch.immediate[3]), 1);
        auto leaves = [&](i64 target) { return target < header || target >= end; };
        if (!targets.count || std::any_of(targets.begin(), targets.end(), leaves)) return true;
    }
    return false;
}

}  // namespace interpreter
