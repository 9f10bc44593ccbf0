// Operations that are one function of their operands, for each lane by itself.
#pragma once

#include "machine.hpp"

namespace interpreter {

// Handles the common case of a Scalar, or returns false. It writes the result's fields in place,
// after reading the operands: a cell that is put together on the stack stalls the copy from there.
using Shortcut = bool (*)(const Op&, const Cell&, const Cell&, const Cell&, Cell& made);

template <Scalar function>
COLD void the_long_way(const At& at, const Cell& a, const Cell& b, const Cell& c, Cell& made) {
    made = function(at, a, b, c);
}

// Computes it only once if the operands are the same in all lanes.
template <Scalar function, int arity, Shortcut shortcut>
void lanewise(Machine& machine, const Op& given) {
    const Slot* slots = machine.slots.data();
    const u32 first = given.in[0], second = given.in[arity > 1],
              third = given.in[arity > 2 ? 2 : 0], out = given.out[0];
    if (!(slots[first].mask | slots[second].mask | slots[third].mask) &&
        machine.may_share(slots[out])) {
        machine.slots[out].mask = 0;
        return the_long_way<function>(At{machine, given, machine.active[0]}, *slots[first].cells,
                                      *slots[second].cells, *slots[third].cells, *slots[out].cells);
    }
    const Op op = given;  // a copy, which no store can alias
    Cell* made = machine.output(out, op.reads_own_output);
    const Slot a = slots[first], b = slots[second], c = slots[third];
    for (u32 lane : Span<const u16>(machine.active)) {
        if constexpr (shortcut == nullptr)
            made[lane] = function(At{machine, op, lane}, a[lane], b[lane], c[lane]);
        else if (!shortcut(op, a[lane], b[lane], c[lane], made[lane]))
            the_long_way<function>(At{machine, given, lane}, a[lane], b[lane], c[lane], made[lane]);
    }
}

template <Scalar function, int arity, Shortcut shortcut = nullptr>
Operation scalar(const char* name, u32 cost = 2) {
    return {name, lanewise<function, arity, shortcut>, function, cost};
}

#define SCALAR(name)                                                                            \
    HOT Cell name([[maybe_unused]] const At& at, const Cell& a, [[maybe_unused]] const Cell& b, \
                  [[maybe_unused]] const Cell& c)
#define SHORTCUT(name)                                                                          \
    HOT bool name([[maybe_unused]] const Op& op, const Cell& a, [[maybe_unused]] const Cell& b, \
                  [[maybe_unused]] const Cell& c, Cell& made)

}  // namespace interpreter
