#include "precision.hpp"

namespace interpreter {

Cell special(double value, bool is_sure, const Cell& a, const Cell& b) {
    Cell made = real(value, is_sure && value == value ? 0 : OPEN);
    made.tag = std::max(a.tag, b.tag);
    return made;
}

double round_directed(const Op& op, double exact, double closest) {
    const bool goes_up = op.flags & Upward || (op.flags & ToZero && exact < 0);
    if (closest == exact || (closest > exact) == goes_up || !std::isfinite(exact)) return closest;
    const Format& format = FORMATS[op.type];
    const double step =
        std::ldexp(1.0, std::max(std::ilogb(exact), format.min_exponent) + 1 - format.digits);
    return goes_up ? closest + step : closest - step;
}

Cell beyond_range(const Op& op, double exact, Cell made) {
    const double top = FORMATS[op.type].top;
    if (size_of(made) > top && !op.is_unrounded) {
        const double limit = op.flags & ToZero && std::isfinite(exact) ? top
                             : op.type == E4M3                         ? std::nan("")
                                                                       : OPEN;
        made.bits = bit_cast<u64>(std::copysign(limit, exact));
    }
    made.error = OPEN, made.excess = 0;
    return made;
}

Cell exact_sum(const Op& op, const Cell& a, const Cell& b) {
    const double value = a.real() + b.real();
    if (!std::isfinite(a.real()) || !std::isfinite(b.real()))
        return special(value, a.error + b.error < OPEN, a, b);
    if (!are_exact(a, b)) return inexact_sum(op, a, b);
    const u32 tag = std::max(a.tag, b.tag);
    if (mass_of(a) == 0 || mass_of(b) == 0) {
        const Cell& other = mass_of(a) == 0 ? b : a;
        Cell made = settle(op, value, 0, tag, mass_of(other), other.additions);
        made.grain = other.grain;
        return made;
    }
    const double mass = mass_of(a) + mass_of(b);
    const int grain = std::min(grain_of(a), grain_of(b));
    const bool is_pair = !a.additions && !b.additions && std::abs(grain) <= 127 &&
                         value - a.real() == b.real() && value - b.real() == a.real() &&
                         is_exact_in_any_order(op, std::fabs(value), grain);
    if (!is_pair && !is_exact_in_any_order(op, mass, grain)) return inexact_sum(op, a, b);
    Cell made =
        settle(op, value, 0, tag, std::min(mass, op.format.top), a.additions + b.additions + 1u);
    if (!is_pair && mass > op.format.top) made.open();
    made.grain = std::int8_t(grain);
    return made;
}

Cell exact_product(const Op& op, const Cell& a, const Cell& b) {
    const double value = a.real() * b.real();
    if (!std::isfinite(a.real()) || !std::isfinite(b.real()))
        return special(value, size_of(a) > a.error && size_of(b) > b.error, a, b);
    const double mass = mass_of(a) * mass_of(b);
    const u32 tag = std::max(a.tag, b.tag);
    if (!are_exact(a, b)) return inexact_product(op, a, b);
    if (mass_of(a) == 0 || mass_of(b) == 0) return settle(op, value, 0, tag);
    const int grain = grain_of(a) + grain_of(b);
    const bool is_sum = a.additions || b.additions;
    // A lone product may have bits below the smallest normal number.
    const bool is_lone =
        !is_sum && op.type != F64 && !(op.flags & Relaxed) && nearest(value, op.format) == value;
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
    // The linear estimate holds while the divisor is well away from zero.
    const bool is_stable = 16 * b.variance() < square(b.real()) && size_of(b) >= format.tiny &&
                           size_of(b) <= 1 / format.tiny;
    const double variance = is_stable
                                ? (a.variance() + square(value) * b.variance()) / square(b.real()) +
                                      square(format.eps * value)
                                : OPEN;
    if (!is_promised)
        return with_spread(op, settle(op, value, OPEN, std::max(a.tag, b.tag)), variance);
    const double flushed = size_of(a) < op.format.tiny ? size_of(a) : 0, mass = mass_of(a) / least;
    const double carried = (std::max(a.error, flushed) + std::fabs(value) * b.error) / least;
    const double roundings = 3.5 + (a.is_exact() ? a.additions : 0);
    Cell made = settle(op, value, carried + roundings * format.eps * (mass + carried),
                       std::max(a.tag, b.tag), mass);
    if (size_of(made) - made.error < op.format.tiny)
        made.error = std::max(made.error, size_of(made));
    return with_spread(op, made, variance);
}

Cell refined(const Op& op, const Cell& formula, double exact) {
    if (formula.real() == exact) return formula;
    Cell made = settle(op, exact, 0, formula.tag, mass_of(formula), formula.additions);
    const double error = formula.error + std::fabs(formula.real() - made.real());
    made.error = error < OPEN && made.error < OPEN ? error : OPEN;
    made.grain = formula.grain;
    return with_spread(op, made, formula.variance() + square(formula.real() - made.real()));
}

void report_non_finite(const At& at, const Cell& made, const Cell& a, const Cell& b,
                       const Cell& c) {
    if (is_undefined(made.tag) ||
        !(size_of(a) + size_of(b) + size_of(c) + a.error + b.error + c.error < OPEN))
        return;
    const std::string& name = at.op.operation->name;
    const bool is_pole =
        (name == "FDiv" && b.real() == 0) || (a.real() == 0 && name != "FDiv" && name != "Fma");
    const bool overflows = (std::isinf(made.real()) && !is_pole) || at.op.type == E4M3;
    at.machine.report(overflows ? Kind::Overflow : Kind::NotANumber, at.op, at.lane,
                      {at.op.type, i64(made.bits), i64(a.bits), i64(b.bits)});
}

}  // namespace interpreter
