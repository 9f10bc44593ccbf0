// What the operations on integers share. A result is exact, or else open.
#pragma once

#include "lanewise.hpp"

namespace interpreter {

HOT Cell from(const At& at, u64 bits, const Cell& a, const Cell& b) {
    return Cell{bits & at.op.mask,     are_exact(a, b) ? 0 : OPEN, 0, 0, 0, None,
                std::max(a.tag, b.tag)};
}

HOT Cell flawed(const At& at, Flaw flaw, Cell made, const Cell& cause) {
    if (!at.machine.is_consequence(cause)) made.tag = std::max(made.tag, tag_of(flaw, at.op.site));
    made.open();
    return made;
}

#define SIGNED(cell) at.op.extended((cell).bits)

// The bits of a result, from those of exact operands. It must not branch, or trap on any bits.
using Formula = u64 (*)(const Widths&, u64, u64, u64);

#define FORMULA(name, expression)                                                                  \
    HOT u64 name([[maybe_unused]] const Widths& w, [[maybe_unused]] u64 a, [[maybe_unused]] u64 b, \
                 [[maybe_unused]] u64 c) {                                                         \
        return u64(expression);                                                                    \
    }

FORMULA(always, 1)

// The kernel of an operation that equals `formula` wherever its operands are exact and `applies`
// gives 1.
template <Formula formula, Formula applies = always>
Progress on_integers(const Op& op, const Lanes& lanes) {
    if (lanes.has_inexact_operand()) return Progress::Nothing;
    const u64 *a = lanes.a.column(Bits), *b = lanes.b.column(Bits), *c = lanes.c.column(Bits);
    const u64* is_active = lanes.is_active;
    u64* made = lanes.made.column(Bits);
    const u64 failures = vectorized([=, w = op.widths, range = lanes.range] {
        u64 failed = 0;
        FOR_VECTORS(i, range) {
            failed |= (applies(w, a[i], b[i], c[i]) ^ 1) & is_active[i];
            made[i] = formula(w, a[i], b[i], c[i]) & w.mask;
        }
        return failed;
    });
    return failures ? Progress::Nothing : Progress::All;
}

template <Formula formula>
SCALAR(by_formula) {
    return from(at, formula(at.op.widths, a.bits, b.bits, c.bits), a, b);
}

// An operation with one or two operands that is nothing but its formula.
template <Formula formula, int arity>
Operation simple(const char* name, u32 cost = 2) {
    return scalar<by_formula<formula>, arity, on_integers<formula>>(name, cost);
}

}  // namespace interpreter
