// Float arithmetic with a bound on how far a conforming device may lie from our result.
//
// A device may round either way, fuse, keep more digits, flush subnormals, add the terms of a sum
// in any order, and multiply them one by one. A NaN is open, and so is whatever might overflow.
// An infinity that came in as one behaves as in IEEE 754, as masks in attention rely on.
#pragma once

#include "lanewise.hpp"

namespace interpreter {

double round_directed(const Op& op, double exact, double closest);
Cell beyond_range(const Op& op, double exact, Cell made);
Cell special(double value, bool is_sure, const Cell& a, const Cell& b);  // an infinity or a NaN
Cell exact_sum(const Op& op, const Cell& a, const Cell& b);
Cell exact_product(const Op& op, const Cell& a, const Cell& b);
void report_non_finite(const At& at, const Cell& made, const Cell& a, const Cell& b, const Cell& c);

HOT double size_of(const Cell& cell) { return std::fabs(cell.real()); }
HOT double mass_of(const Cell& cell) { return size_of(cell) + cell.excess; }

constexpr int NO_GRAIN = 2000;

// The exponent of the lowest bit of any of its terms.
HOT int grain_of(const Cell& cell) {
    if (cell.additions) return cell.grain;
    if (cell.real() == 0) return NO_GRAIN;
    const u64 digits = (cell.bits & low_bits(52)) | u64{1} << 52;
    const int lowest = int(bit_cast<u64>(double(i64(digits & (0 - digits)))) >> 52) - 1023;
    return int(cell.bits >> 52 & 0x7ff) - 1075 + lowest;
}

// Whether every partial sum of such terms is a normal number of the format.
HOT bool is_exact_in_any_order(const Op& op, double mass, int grain) {
    const Format& format = FORMATS[op.flags & Relaxed ? F16 : op.type];
    if (grain < std::max(-127, format.min_exponent) || grain > 127) return false;
    return mass <= bit_cast<double>(u64(1023 + grain + format.digits - (op.type == F64)) << 52);
}

HOT double rounded(const Op& op, double exact) {
    if (op.is_unrounded) return exact;
    if (op.type == F32 && !op.is_directed && std::fabs(exact) <= FORMATS[F32].top)
        return float(exact);
    const double closest = nearest(exact, FORMATS[op.type]);
    return op.is_directed ? round_directed(op, exact, closest) : closest;
}

// `error` is how far a device may be from `exact`, its own rounding included.
HOT Cell settle(const Op& op, double exact, double error, u32 tag, double mass = 0,
                u32 additions = 0) {
    const double value = rounded(op, exact), size = std::fabs(value);
    error += std::fabs(value - exact);
    mass = std::max(mass, size);
    if (size - error < op.format.tiny) {
        if (error > 0) error += op.format.tiny * op.format.eps;
        if (!(op.flags & KeepsSubnormals)) error = std::max(error, size);
    }
    const Cell made{bit_cast<u64>(value),
                    error,
                    float(std::min(mass - size, FORMATS[F32].top)),
                    u16(std::min(additions, 0xffffu)),
                    0,
                    op.type,
                    tag};
    return mass + error <= op.format.top ? made : beyond_range(op, exact, made);
}

// The arguments of `settle`.
struct Estimate {
    double exact, error, mass;
    u32 tag, additions;
};

HOT Cell settle(const Op& op, const Estimate& e) {
    return settle(op, e.exact, e.error, e.tag, e.mass, e.additions);
}

// The same, where the result is well inside the normal numbers and is rounded to the nearest.
HOT bool settle_plainly(const Op& op, const Estimate& e, Cell& made) {
    const double value =
                     op.type == F32 ? double(float(e.exact)) : nearest(e.exact, FORMATS[op.type]),
                 size = std::fabs(value);
    const double error = e.error + std::fabs(value - e.exact), mass = std::max(e.mass, size);
    return (size - error >= op.format.tiny || size + error == 0) && mass + error <= op.format.top &&
           !op.is_directed && !op.is_unrounded &&
           assign(made, bit_cast<u64>(value), error, e.tag, float(mass - size),
                  std::min(e.additions, 0xffffu), op.type);
}

// The roundings that a sum has not been charged, because it was exact so far.
HOT u32 owed(const Cell& cell) { return cell.is_exact() ? cell.additions : 0; }

// In any order, each of n terms takes part in at most n - 1 additions.
HOT Estimate estimate_sum(const Op& op, const Cell& a, const Cell& b, double sign = 1) {
    const double left = mass_of(a), right = mass_of(b);
    const double roundings = int(b.additions + 1 + owed(a)) * (left + a.error) +
                             int(a.additions + 1 + owed(b)) * (right + b.error);
    const double error =
        a.error + b.error + op.format.eps * roundings + std::min(op.format.tiny, left + right);
    return {a.real() + sign * b.real(), error, left + right, std::max(a.tag, b.tag),
            a.additions + b.additions + 1u};
}

HOT Cell inexact_sum(const Op& op, const Cell& a, const Cell& b) {
    return settle(op, estimate_sum(op, a, b));
}

HOT Cell sum(const Op& op, const Cell& a, const Cell& b) {
    const bool is_special = !(size_of(a) + size_of(b) < OPEN);
    return are_exact(a, b) || is_special ? exact_sum(op, a, b) : inexact_sum(op, a, b);
}

// With its error, but no longer a sum that could be reordered.
HOT Cell alone(const Cell& cell, double value, u32 tag) {
    return Cell{bit_cast<u64>(value), cell.error, 0, 0, 0, F32, tag};
}

HOT Cell negated(Cell cell) {
    cell.bits ^= u64{1} << 63;
    cell.form = F32;
    return cell;
}

HOT Estimate estimate_product(const Op& op, const Cell& a, const Cell& b) {
    const double left = size_of(a), right = size_of(b),
                 mass = left * right + a.excess * right + left * b.excess;
    const double carried = left * b.error + right * a.error + a.error * b.error;
    const double error = carried + op.format.eps * int(1 + owed(a) + owed(b)) * (mass + carried);
    return {a.real() * b.real(), error, mass, std::max(a.tag, b.tag), 0};
}

HOT Cell inexact_product(const Op& op, const Cell& a, const Cell& b) {
    return settle(op, estimate_product(op, a, b));
}

HOT bool may_be_exact(const Op& op, const Cell& a, const Cell& b) {
    return are_exact(a, b) &&
           !(bit_cast<u64>(a.real() * b.real()) & low_bits(53 - op.format.digits));
}

HOT Cell product(const Op& op, const Cell& a, const Cell& b) {
    const bool is_special = !(std::fabs(a.real() * b.real()) < OPEN);
    return may_be_exact(op, a, b) || is_special ? exact_product(op, a, b)
                                                : inexact_product(op, a, b);
}

Cell quotient(const Op& op, const Cell& a, const Cell& b);

// The bound of a formula that the specification gives, around a better value than the formula's.
Cell refined(const Op& op, const Cell& formula, double exact);

// Notes where a shader's own instruction first leaves the finite numbers.
template <Scalar function, int arity>
SCALAR(watched) {
    const Cell made = function(at, a, b, c);
    if (!(size_of(made) < OPEN))
        report_non_finite(at, made, a, arity > 1 ? b : a, arity > 2 ? c : a);
    return made;
}

template <Scalar function, int arity, Shortcut shortcut = nullptr>
Operation arithmetic(const char* name, u32 cost) {
    return scalar<watched<function, arity>, arity, shortcut>(name, cost);
}

}  // namespace interpreter
