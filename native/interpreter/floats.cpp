// Basic float arithmetic, comparisons and conversions.
#include "precision.hpp"

namespace interpreter {
namespace {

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

Cell special(double value, bool is_sure, const Cell& a, const Cell& b) {
    Cell made = real(value, is_sure && value == value ? 0 : OPEN);
    made.tag = std::max(a.tag, b.tag);
    return made;
}

}  // namespace

double round_directed(const Op& op, double exact, double closest) {
    const bool goes_up = op.flags & Upward || (op.flags & ToZero && exact < 0);
    if (closest == exact || (closest > exact) == goes_up || !std::isfinite(exact)) return closest;
    const Format& format = FORMATS[op.type];
    const double step = std::ldexp(1.0, std::max(std::ilogb(exact), format.min_exponent) + 1 - format.digits);
    return goes_up ? closest + step : closest - step;
}

Cell beyond_range(const Op& op, double exact, Cell made) {
    const double top = FORMATS[op.type].top;
    if (size_of(made) > top && !op.is_unrounded) {
        const double limit = op.flags & ToZero && std::isfinite(exact) ? top : op.type == E4M3 ? std::nan("") : OPEN;
        made.bits = bit_cast<u64>(std::copysign(limit, exact));
    }
    made.error = OPEN, made.excess = 0;
    return made;
}

Cell exact_sum(const Op& op, const Cell& a, const Cell& b) {
    const double value = a.real() + b.real();
    if (!std::isfinite(a.real()) || !std::isfinite(b.real())) return special(value, a.error + b.error < OPEN, a, b);
    if (!are_exact(a, b)) return inexact_sum(op, a, b);
    const u32 tag = std::max(a.tag, b.tag);
    if (mass_of(a) == 0 || mass_of(b) == 0) {
        Cell made = mass_of(a) == 0 ? b : a;
        made.bits = bit_cast<u64>(value), made.tag = tag, made.form = op.type;
        return made;
    }
    const double mass = mass_of(a) + mass_of(b);
    const int grain = std::min(grain_of(a), grain_of(b));
    const bool is_pair = !a.additions && !b.additions && std::abs(grain) <= 127 && value - a.real() == b.real() &&
                         value - b.real() == a.real() && is_exact_in_any_order(op, std::fabs(value), grain);
    if (!is_pair && !is_exact_in_any_order(op, mass, grain)) return inexact_sum(op, a, b);
    Cell made = settle(op, value, 0, tag, std::min(mass, op.format.top), a.additions + b.additions + 1u);
    if (!is_pair && mass > op.format.top) made.open();
    made.grain = std::int8_t(grain);
    return made;
}

Cell exact_product(const Op& op, const Cell& a, const Cell& b) {
    const double value = a.real() * b.real();
    if (!std::isfinite(a.real()) || !std::isfinite(b.real())) return special(value, size_of(a) > a.error && size_of(b) > b.error, a, b);
    const double mass = mass_of(a) * mass_of(b);
    const u32 tag = std::max(a.tag, b.tag);
    if (!are_exact(a, b)) return inexact_product(op, a, b);
    if (mass_of(a) == 0 || mass_of(b) == 0) return settle(op, value, 0, tag);
    const int grain = grain_of(a) + grain_of(b);
    const bool is_sum = a.additions || b.additions;
    // A lone product may have bits below the smallest normal number.
    const bool is_lone = !is_sum && op.type != F64 && !(op.flags & Relaxed) && nearest(value, op.format) == value;
    if (!is_lone && !is_exact_in_any_order(op, mass, grain)) return inexact_product(op, a, b);
    Cell made = settle(op, value, 0, tag, mass, is_sum);
    made.grain = std::int8_t(is_sum ? grain : 0);
    return made;
}

// 2.5 ULP, and one more for a product with the reciprocal. A double need be no better than a float.
Cell quotient(const Op& op, const Cell& a, const Cell& b) {
    const Format& format = op.type == F64 ? FORMATS[F32] : op.format;
    const double value = a.real() / b.real(), least = size_of(b) - b.error;
    const bool is_promised = least >= format.tiny && size_of(b) + b.error <= 1 / format.tiny;
    if (std::isinf(a.real())) return special(value, is_promised && a.is_exact(), a, b);
    if (!is_promised) return settle(op, value, OPEN, std::max(a.tag, b.tag));
    const double flushed = size_of(a) < op.format.tiny ? size_of(a) : 0, mass = mass_of(a) / least;
    const double carried = (std::max(a.error, flushed) + std::fabs(value) * b.error) / least;
    const double roundings = 3.5 + (a.is_exact() ? a.additions : 0);
    Cell made = settle(op, value, carried + roundings * format.eps * (mass + carried), std::max(a.tag, b.tag), mass);
    if (size_of(made) - made.error < op.format.tiny) made.error = std::max(made.error, size_of(made));
    return made;
}

Cell refined(const Op& op, const Cell& formula, double exact) {
    if (formula.real() == exact) return formula;
    Cell made = settle(op, exact, 0, formula.tag, mass_of(formula), formula.additions);
    const double error = formula.error + std::fabs(formula.real() - made.real());
    made.error = error < OPEN && made.error < OPEN ? error : OPEN;
    made.grain = formula.grain;
    return made;
}

void report_non_finite(const At& at, const Cell& made, const Cell& a, const Cell& b, const Cell& c) {
    if (is_undefined(made.tag) || !(size_of(a) + size_of(b) + size_of(c) + a.error + b.error + c.error < OPEN)) return;
    const std::string& name = at.op.operation->name;
    const bool is_pole = (name == "FDiv" && b.real() == 0) || (a.real() == 0 && name != "FDiv" && name != "Fma");
    const bool overflows = (std::isinf(made.real()) && !is_pole) || at.op.type == E4M3;
    at.machine.report(overflows ? Kind::Overflow : Kind::NotANumber, at.op, at.lane,
                      {at.op.type, i64(made.bits), i64(a.bits), i64(b.bits)});
}

namespace {

SCALAR(add) { return sum(at.op, a, b); }
SCALAR(subtract) { return sum(at.op, a, negated(b)); }
SCALAR(multiply) { return product(at.op, a, b); }
SCALAR(divide) { return quotient(at.op, a, b); }
SCALAR(negate) { return negated(a); }

HOT bool settle_exactly(const Op& op, const Estimate& e, int grain, Cell& made) {
    if (!is_exact_in_any_order(op, e.mass, grain) || !(e.mass <= op.format.top)) return false;
    assign(made, bit_cast<u64>(e.exact), 0, e.tag, float(e.mass - std::fabs(e.exact)), std::min(e.additions, 0xffffu), op.type);
    made.grain = std::int8_t(grain);
    return true;
}

template <int sign>
SHORTCUT(add_plainly) {
    if (!are_exact(a, b)) return settle_plainly(op, estimate_sum(op, a, b, sign), made);
    const Estimate total{a.real() + sign * b.real(), 0, mass_of(a) + mass_of(b), std::max(a.tag, b.tag), a.additions + b.additions + 1u};
    const bool has_both = mass_of(a) != 0 && mass_of(b) != 0;
    return (has_both || a.additions || b.additions) && settle_exactly(op, total, std::min(grain_of(a), grain_of(b)), made);
}

SHORTCUT(multiply_plainly) {
    if (!may_be_exact(op, a, b)) return settle_plainly(op, estimate_product(op, a, b), made);
    const bool is_sum = a.additions | b.additions;
    const Estimate exact{a.real() * b.real(), 0, mass_of(a) * mass_of(b), std::max(a.tag, b.tag), is_sum};
    if (is_sum) return settle_exactly(op, exact, grain_of(a) + grain_of(b), made);
    return !(op.flags & Relaxed) && settle_plainly(op, exact, made);
}

SHORTCUT(fuse_plainly) {
    Cell part;
    if (!multiply_plainly(op, a, b, c, part)) return false;
    if (part.is_exact()) return add_plainly<1>(op, part, c, c, made);
    Estimate total = estimate_sum(op, part, c);
    total.exact = a.real() * b.real() + c.real();
    total.error += std::fabs(a.real() * b.real() - part.real());
    return settle_plainly(op, total, made);
}

// It may be fused or not, and our value is the fused one.
SCALAR(fused) {
    const Cell formula = sum(at.op, product(at.op, a, b), c);
    const double exact = at.op.type == F64 ? std::fma(a.real(), b.real(), c.real()) : a.real() * b.real() + c.real();
    return refined(at.op, formula, rounded(at.op, exact));
}

HOT Cell alone(const Cell& cell, double value, u32 tag) { return Cell{bit_cast<u64>(value), cell.error, 0, 0, 0, F32, tag}; }

SCALAR(absolute) { return alone(a, size_of(a), a.tag); }

// With a NaN, either operand may come out.
template <bool is_max>
SCALAR(extreme) {
    const bool takes_b = is_max ? a.real() < b.real() : b.real() < a.real();
    const Cell &chosen = takes_b || a.real() != a.real() ? b : a, &other = &chosen == &a ? b : a;
    Cell made = alone(chosen, chosen.real(), std::max(a.tag, b.tag));
    const double gap = a.bits == b.bits ? 0 : std::fabs(a.real() - b.real());
    if (!other.is_exact()) made.error = other.error < OPEN ? std::max(made.error, other.error - gap) : OPEN;
    if (other.is_exact() && made.error < OPEN && std::isinf(chosen.real())) made.error = 0;
    return made;
}

// Immediate: a bit each for less, equal, greater and unordered.
SCALAR(compare) {
    const double x = a.real(), y = b.real(), slack = a.error + b.error;
    const int relation = x < y ? 0 : x == y ? 1 : x > y ? 2 : 3;
    Cell made = integer(u64(at.op.immediate[0]) >> relation & 1);
    made.tag = std::max(a.tag, b.tag);
    if (slack != 0 && !(std::fabs(x - y) > slack)) made.open();
    return made;
}

// Immediate: whether it asks for an infinity. A device may assume that there is neither.
SCALAR(classify) {
    Cell made = integer(at.op.immediate[0] ? std::isinf(a.real()) : std::isnan(a.real()));
    made.tag = a.tag;
    if (a.error == OPEN || (made.bits && !(at.op.flags & KeepsSpecials))) made.open();
    return made;
}

// A function that never falls, and whose results are exact.
template <class Steps>
HOT Cell stepwise(const Cell& a, Steps steps) {
    const double value = steps(a.real());
    Cell made = alone(a, value, a.tag);
    if (a.error > 0 && a.error < OPEN) made.error = std::max(steps(a.real() + a.error) - value, value - steps(a.real() - a.error));
    return made;
}

SCALAR(floor) { return stepwise(a, [](double x) { return std::floor(x); }); }
SCALAR(ceil) { return stepwise(a, [](double x) { return std::ceil(x); }); }
SCALAR(trunc) { return stepwise(a, [](double x) { return std::trunc(x); }); }
SCALAR(sign) { return stepwise(a, [](double x) { return double((x > 0) - (x < 0)); }); }
SCALAR(round_even) { return stepwise(a, [](double x) { return std::nearbyint(x); }); }

SCALAR(round) {
    Cell made = round_even(at, a, b, c);
    for (double end : {a.real() - a.error, a.real() + a.error})
        if (std::fabs(end - std::trunc(end)) == 0.5) made.error = std::max({made.error, std::ceil(end) - made.real(), made.real() - std::floor(end)});
    return made;
}

// A narrowing may also be left out, if the result is widened again.
HOT Cell converted(const Op& op, double value, double error, bool fits, u32 tag) {
    const bool is_prescribed = op.flags & ToNearest || op.is_directed;
    if (error > 0 || !(fits || is_prescribed)) error += op.format.eps * (std::fabs(value) + error);
    return settle(op, value, error, tag);
}

SCALAR(convert) {
    const Format &from = FORMATS[at.op.source], &to = at.op.format;
    double value = a.real();
    if (at.op.flags & Saturated && std::fabs(value) > to.top) {
        Cell made = alone(a, std::copysign(to.top, value), a.tag);
        if (std::fabs(value) - a.error >= to.top) made.error = 0;
        else made.error += to.eps * to.top;
        return made;
    }
    if (!std::isfinite(value)) return special(at.op.type == E4M3 ? std::nan("") : value, a.is_exact(), a, a);
    if (to.digits >= from.digits && to.min_exponent <= from.min_exponent && !(at.op.flags & Relaxed)) {
        Cell made = a;
        if (!(at.op.flags & KeepsSubnormals) && size_of(a) < from.tiny) made.error = std::max(a.error, size_of(a));
        return made;
    }
    return converted(at.op, value, a.error, nearest(value, to) == value, a.tag);
}

SHORTCUT(convert_plainly) {
    const Format &from = FORMATS[op.source], &to = op.format;
    if (op.flags & (Relaxed | Saturated) || !(size_of(a) >= from.tiny && size_of(a) <= from.top)) return false;
    if (to.digits >= from.digits && to.min_exponent <= from.min_exponent) return made = a, true;
    return !a.is_exact() && settle_plainly(op, {a.real(), a.error + to.eps * (size_of(a) + a.error), 0, a.tag, 0}, made);
}

SHORTCUT(from_small_integer) {
    const double value = double(op.flags & Signed ? op.extended(a.bits) : i64(a.bits)), size = std::fabs(value);
    return a.is_exact() && op.unused_bits && size * op.format.eps <= 1 && assign(made, bit_cast<u64>(value), 0, a.tag);
}

SCALAR(from_integer) {
    const i64 whole = at.op.extended(a.bits);
    const double value = at.op.flags & Signed ? double(whole) : double(a.bits), size = std::fabs(value);
    if (a.is_exact() && size * at.op.format.eps <= 1 && size <= at.op.format.top) return Cell{bit_cast<u64>(value), 0, 0, 0, 0, None, a.tag};
    const bool fits = size < 0x1p53 && !(at.op.flags & Relaxed) && (at.op.type == F64 || nearest(value, at.op.format) == value);
    Cell made = converted(at.op, value, !a.is_exact() ? OPEN : size < 0x1p53 ? 0 : size * 0x1p-52, fits, a.tag);
    if (!(size_of(made) < OPEN)) report_non_finite(at, made, real(value, a.error), Cell{}, Cell{});
    return made;
}

// With RelaxedPrecision, a value may be held as an f16 at any time.
SCALAR(relax) {
    if (a.is_exact() && size_of(a) <= 0x1p14 && (a.real() == 0 || size_of(a) >= 0x1p-14) && nearest(a.real(), FORMATS[F16]) == a.real()) return a;
    return settle(at.op, a.real(), a.error + at.op.format.eps * (size_of(a) + a.error), a.tag, mass_of(a), a.additions);
}

}  // namespace

void add_floats(Table& table) {
    table.insert(table.end(), {
        arithmetic<add, 2, add_plainly<1>>("FAdd", 6), arithmetic<subtract, 2, add_plainly<-1>>("FSub", 6),
        arithmetic<multiply, 2, multiply_plainly>("FMul", 6), arithmetic<fused, 3, fuse_plainly>("Fma", 12),
        arithmetic<divide, 2>("FDiv", 12), arithmetic<convert, 1, convert_plainly>("FConvert", 5),
        scalar<negate, 1>("FNegate"), scalar<absolute, 1>("FAbs"), scalar<sign, 1>("FSign", 4),
        scalar<extreme<false>, 2>("FMin", 4), scalar<extreme<true>, 2>("FMax", 4),
        scalar<compare, 2>("FCompare", 4), scalar<classify, 1>("Classify"),
        scalar<floor, 1>("Floor", 8), scalar<ceil, 1>("Ceil", 8), scalar<trunc, 1>("Trunc", 8),
        scalar<round, 1>("Round", 16), scalar<round_even, 1>("RoundEven", 12),
        scalar<from_integer, 1, from_small_integer>("ConvertIToF", 3), scalar<relax, 1>("FRelax", 6),
    });
}

}  // namespace interpreter
