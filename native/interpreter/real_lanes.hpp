// The arithmetic of precision.hpp without branches, for vector loops.
//
// Each function here does the same double operations, in the same order, as its namesake there. It
// computes every case and then selects. They cover finite values that are rounded to the nearest.
#pragma once

#include "columns.hpp"
#include "program.hpp"

namespace interpreter::branchless {

// One lane of a float's columns. Do not make a local one const: GCC then keeps it in memory, and
// does not vectorize the loop.
struct Real {
    double value, error, spread, excess;
    u64 terms;

    HOT double size() const { return std::fabs(value); }
    HOT double mass() const { return size() + excess; }
    HOT u64 additions() const { return terms & 0xffff; }
    HOT double variance() const { return spread > 0 ? spread : error * error; }
};

struct Source {
    const u64 *bits, *errors, *spreads, *excesses, *terms;

    // Of a register.
    explicit Source(const Columns& columns)
        : bits(columns.column(Bits)),
          errors(columns.or_zeros(Errors)),
          spreads(columns.or_zeros(Spreads)),
          excesses(columns.or_zeros(Excesses)),
          terms(columns.or_zeros(Terms)) {}

    HOT Real operator[](std::size_t i) const {
        return {bit_cast<double>(bits[i]), bit_cast<double>(errors[i]),
                bit_cast<double>(spreads[i]), bit_cast<double>(excesses[i]), terms[i]};
    }
};

struct Target {
    u64 *bits, *errors, *spreads, *excesses, *terms;

    explicit Target(Columns& columns)
        : bits(columns.column(Bits)),
          errors(columns.claim(Errors)),
          spreads(columns.claim(Spreads)),
          excesses(columns.claim(Excesses)),
          terms(columns.claim(Terms)) {}

    HOT void set(std::size_t i, const Real& made) const {
        bits[i] = bit_cast<u64>(made.value), errors[i] = bit_cast<u64>(made.error);
        spreads[i] = bit_cast<u64>(made.spread), excesses[i] = bit_cast<u64>(made.excess);
        terms[i] = made.terms;
    }
};

// As std::max and std::min, also with a NaN, but by value.
HOT double larger(double a, double b) { return a < b ? b : a; }
HOT double smaller(double a, double b) { return b < a ? b : a; }
HOT double square(double value) { return value * value; }

// All ones or zero. Conditions are kept as such masks, and `pick` selects by them, because a
// compiler turns chains of bools back into branches.
using Mask = u64;
HOT Mask mask(bool condition) { return condition ? ~u64{0} : 0; }
HOT u64 pick(Mask condition, u64 yes, u64 no) { return (yes & condition) | (no & ~condition); }
HOT double pick(Mask condition, double yes, double no) {
    return bit_cast<double>(pick(condition, bit_cast<u64>(yes), bit_cast<u64>(no)));
}
HOT double only_if(Mask condition, double value) {
    return bit_cast<double>(bit_cast<u64>(value) & condition);
}

// The constants of one operation's result.
struct Rounding {
    double eps, half_eps, tiny, tiny_step, top, least_spread, span, to_shifter;
    Mask flushes, rounds;
    u64 form, spare_bits;

    static bool covers(const Op& op) {
        return op.type != F64 && !op.is_directed && !(op.flags & (Relaxed | Saturated));
    }

    explicit Rounding(const Op& op)
        : eps(op.format.eps),
          half_eps(eps / 2),
          tiny(op.format.tiny),
          tiny_step(tiny * eps),
          top(op.format.top),
          least_spread(op.least_spread),
          span(double(i64{1} << op.format.digits)),
          to_shifter(1.5 * double(i64{1} << (53 - op.format.digits))),
          flushes(mask(!(op.flags & KeepsSubnormals))),
          rounds(mask(!op.is_unrounded)),
          form(u64(op.type) << FORM_SHIFT),
          spare_bits(low_bits(unsigned(53 - op.format.digits))) {}

    HOT double nearest(double value, Mask applies = ~u64{0}) const {
        const double power = larger(only_if(0x7ffull << 52, value), tiny);
        const double shifter = only_if(applies, power * to_shifter);
        return std::copysign((value + shifter) - shifter, value);
    }

    // Also does what `with_spread` does. The caller must leave out values that are not `finite`.
    HOT Real settle(double exact, double error, double mass, u64 terms, double variance) const {
        const double value = nearest(exact, rounds), size = std::fabs(value);
        error += std::fabs(value - exact);
        mass = larger(mass, size);
        const Mask is_small = mask(size - error < tiny), is_inexact = mask(error != 0);
        error += only_if(is_small & is_inexact, tiny_step);
        error = larger(error, only_if(is_small & flushes, size));
        const Mask is_within = mask(mass + error <= top);
        const Mask is_known = mask(error != 0) & mask(variance < OPEN);
        return {value, pick(is_within, error, OPEN), only_if(is_known, variance + least_spread),
                only_if(is_within, mass - size), terms | form};
    }

    // Not quite all finite values: an exact one whose terms are too large is left out as well.
    HOT Mask finite(const Real& made, double mass) const {
        return mask(made.size() <= top) & (mask(mass <= top) | mask(made.spread > 0));
    }
};

}  // namespace interpreter::branchless
