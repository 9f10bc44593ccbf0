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

    HOT Real operator[](std::size_t i) const {
        return {bit_cast<double>(bits[i]), bit_cast<double>(errors[i]),
                bit_cast<double>(spreads[i]), bit_cast<double>(excesses[i]), terms[i]};
    }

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

// Stands for a value that a loop leaves to the scalar definition. It is a NaN.
constexpr u64 LEFT_OUT = ~u64{0};
HOT double left_out_if(Mask condition, double value) {
    return bit_cast<double>(bit_cast<u64>(value) | condition);
}

// The constants of one operation's result.
struct Rounding {
    double eps, half_eps, tiny, tiny_step, top, least_spread, span, to_shifter;
    double to_own_shifter;  // zero if the operation is unrounded
    double flushed_below;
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
          span(bit_cast<double>(u64(1023 + op.format.digits) << 52)),
          to_shifter(1.5 * bit_cast<double>(u64(1023 + 53 - op.format.digits) << 52)),
          to_own_shifter(op.is_unrounded ? 0 : to_shifter),
          flushed_below(op.flags & KeepsSubnormals ? -OPEN : tiny),
          form(u64(op.type) << FORM_SHIFT),
          spare_bits(low_bits(unsigned(53 - op.format.digits))) {}

    HOT double nearest(double size, double factor) const {
        const double shifter = larger(only_if(0x7ffull << 52, size), tiny) * factor;
        return (size + shifter) - shifter;
    }
    HOT Mask fits(double size) const { return mask(nearest(size, to_shifter) == size); }

    // Does what `settle` and `with_spread` do. An estimate has the exact value, the variance as its
    // spread, and the mass as its excess. A value that is not finite afterwards is left out.
    HOT Real settle(const Real& estimate) const {
        const double exact = estimate.size(), size = nearest(exact, to_own_shifter);
        const double mass = larger(estimate.excess, size);
        double error = estimate.error + std::fabs(size - exact);
        const double least = size - error;
        error += only_if(mask(least < tiny) & mask(error != 0), tiny_step);
        error = larger(error, only_if(mask(least < flushed_below), size));
        const Mask is_within = mask(mass + error <= top);
        error = pick(is_within, error, OPEN);
        const double spread =
            pick(mask(estimate.spread < OPEN), estimate.spread + least_spread, error * error);
        const u64 sign = bit_cast<u64>(estimate.value) ^ bit_cast<u64>(exact);
        return {left_out_if(sign | ~mask(size <= top), size), error,
                only_if(mask(error != 0), spread), only_if(is_within, mass - size), estimate.terms};
    }
};

}  // namespace interpreter::branchless
