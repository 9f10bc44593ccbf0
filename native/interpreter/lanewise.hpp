// Operations that are one function of their operands, for each lane by itself.
//
// A Scalar defines such an operation completely. A Kernel is an optional vector loop for its common
// cases. It must give the same bits as the Scalar, and it leaves every other lane to the Scalar.
#pragma once

#include "machine.hpp"

namespace interpreter {

// What a kernel works on. An operation with fewer operands has its first one again in their place.
struct Lanes {
    const Columns &a, &b, &c;
    Columns& made;  // it has only bits so far. The caller adds the tags
    Range range;
    const u64* is_active;
    u8& hint;

    // With Progress::Some, this is not zero for the lanes that are left to do.
    HOT u64* is_left() const { return made.column(Nodes); }

    HOT bool has_inexact_operand() const {
        auto is_inexact = [&](const Columns& each) {
            return each.has(Errors) && any_active(each.column(Errors), is_active, range);
        };
        return is_inexact(a) || is_inexact(b) || is_inexact(c);
    }
};

enum class Progress { Nothing, Some, All };
using Kernel = Progress (*)(const Op&, const Lanes&);

void run_lanes(Machine& machine, const Op& op, u32 first, u32 second, u32 third, Kernel kernel);

// Computes it only once if the operands are the same in all lanes.
template <Scalar function, int arity, Kernel kernel>
void lanewise(Machine& machine, const Op& op) {
    const u32 first = op.in[0], second = op.in[arity > 1], third = op.in[arity > 2 ? 2 : 0];
    const Slot &a = machine.slots[first], &b = machine.slots[second], &c = machine.slots[third];
    if (!(a.is_uniform & b.is_uniform & c.is_uniform) ||
        !machine.may_share(machine.slots[op.out[0]]))
        return run_lanes(machine, op, first, second, third, kernel);
    machine.share(op.out[0], function(At{machine, op, machine.active[0]}, a.cell, b.cell, c.cell));
}

template <Scalar function, int arity, Kernel kernel = nullptr>
Operation scalar(const char* name, u32 cost = 2) {
    return {name, lanewise<function, arity, kernel>, function, cost};
}

#define SCALAR(name)                                                                            \
    HOT Cell name([[maybe_unused]] const At& at, const Cell& a, [[maybe_unused]] const Cell& b, \
                  [[maybe_unused]] const Cell& c)

}  // namespace interpreter
