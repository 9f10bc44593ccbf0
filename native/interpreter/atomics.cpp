// Atomics. They run lane by lane, and what depends on that order is open.
#include "machine.hpp"

namespace interpreter {
namespace {

enum Update : i64 { Read = -1, Exchange = -2, CompareExchange = -3 };

bool check_earlier_plain_accesses(Machine& machine, const Op& op, const Spot& spot,
                                  const Access& access) {
    Memory& memory = *spot.memory;
    if (!memory.is_watched(spot.offset, op.format.bytes)) return false;
    memory.has_atomics = true;
    memory.settle_reads(machine.order);
    const Word word = memory.word(spot.offset);
    std::array<Access, 3>& plain = memory.before_atomics[spot.offset];
    const Access latest[] = {word.write, word.read, word.distant_read};
    bool races = false;
    for (std::size_t at = 0; at < plain.size(); ++at) {
        if (latest[at].time && latest[at].manner < Atomic) plain[at] = latest[at];
        const bool follows =
            at ? access.manner == Atomic || machine.order.follows_read(plain[at], access)
               : machine.order.follows_write(plain[at], access, memory.is_shared);
        if (!follows)
            races |= machine.report_race(op, spot, plain[at], access,
                                         at ? Clash::WriteAfterRead : Clash::ReadAfterWrite);
    }
    return races;
}

// To another workgroup, an atomic whose scope ends at this one is a plain access.
bool check_other_workgroups(Machine& machine, const Op& op, const Spot& spot, Access access) {
    const Access before = spot.memory->word(spot.offset).write;
    access.manner = Alone;
    return before.time && before.time < machine.order.group_start() &&
           machine.report_race(op, spot, before, access, Clash::WriteAfterWrite);
}

// After the immediates of `locate`: an Update or the operation that combines, a number that is the
// same for updates that commute, or 0, and whether its scope is no wider than the workgroup.
void atomic(Machine& machine, const Op& op) {
    const i64 update = op.immediate[4], family = op.immediate[5];
    Columns& made = machine.output(op.out[0]);
    for (u32 lane : machine.active) {
        auto operand = [&](u32 at) { return machine.slots[op.in[at]][lane]; };
        const Spot spot = machine.locate(op, lane, operand(0), op.format.bytes, update != Read);
        const Access access =
            machine.access_by(op, lane, u8(update == Read ? i64{Atomic} : AtomicUpdate + family));
        const bool races = spot.memory && check_earlier_plain_accesses(machine, op, spot, access);
        machine.order.update_atomically(lane, update != Read);
        const Cell old = machine.load(op, spot, access, 0, operand(0).node);
        made.set(lane, old);
        made.open(lane);  // another invocation may have come first
        if (update == Read || !spot.memory ||
            !spot.memory->is_watched(spot.offset, op.format.bytes))
            continue;
        Cell next = operand(1);
        if (update >= 0)
            next = operations()[std::size_t(update)].scalar(At{machine, op, lane}, old, operand(1),
                                                            old);
        if (update == CompareExchange) {
            if (old.bits != operand(2).bits) next = old;
            next.tag = std::max({next.tag, old.tag, operand(2).tag});
            if (!old.is_exact() || !operand(2).is_exact()) next.open();
        }
        if (races || (op.immediate[6] && check_other_workgroups(machine, op, spot, access)))
            next.open();
        const Access before = spot.memory->word(spot.offset).write;
        const bool commutes = family && before.manner == access.manner;
        if (!commutes && !machine.order.follows_write(before, access, spot.memory->is_shared))
            next.open();
        // Only the last writer is remembered, and those before it may be unordered with this one.
        if (!commutes && before.manner >= Atomic && !machine.order.follows_barrier(before))
            next.open();
        if (machine.trace && update >= 0)
            next.node = machine.trace->add(op, lane, next, 1, {old.node, operand(1).node});
        machine.store(op, spot, access, next, operand(0).node);
    }
}

}  // namespace

void add_atomics(Table& table) {
    table.insert(table.end(), {{"Atomic", atomic, nullptr, 60, Role::Stores},
                               {"AtomicLoad", atomic, nullptr, 30, Role::Loads}});
}

}  // namespace interpreter
