// Conversions to floats.
#include "float_kernels.hpp"
#include "precision.hpp"

namespace interpreter {
namespace {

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
        made.spread = 0;
        if (std::fabs(value) - a.error >= to.top)
            made.error = 0;
        else
            made.error += to.eps * to.top;
        return made;
    }
    if (!std::isfinite(value))
        return special(at.op.type == E4M3 ? std::nan("") : value, a.is_exact(), a, a);
    if (to.digits >= from.digits && to.min_exponent <= from.min_exponent &&
        !(at.op.flags & Relaxed)) {
        Cell made = a;
        if (!(at.op.flags & KeepsSubnormals) && size_of(a) < from.tiny && size_of(a) > a.error) {
            made.error = size_of(a);
            made.spread = at.op.source == F16 ? std::max(a.variance(), SUBNORMAL_F16_SPREAD) : 0;
        }
        return made;
    }
    const Cell made = converted(at.op, value, a.error, nearest(value, to) == value, a.tag);
    return with_spread(at.op, made, a.variance() + rounding_spread(at.op, value));
}

SCALAR(from_integer) {
    const i64 whole = at.op.extended(a.bits);
    const double value = at.op.flags & Signed ? double(whole) : double(a.bits),
                 size = std::fabs(value);
    if (a.is_exact() && size * at.op.format.eps <= 1 && size <= at.op.format.top)
        return Cell{bit_cast<u64>(value), 0, 0, 0, 0, None, a.tag};
    const bool fits = size < 0x1p53 && !(at.op.flags & Relaxed) &&
                      (at.op.type == F64 || nearest(value, at.op.format) == value);
    Cell made = converted(at.op, value,
                          !a.is_exact()   ? OPEN
                          : size < 0x1p53 ? 0
                                          : size * 0x1p-52,
                          fits, a.tag);
    if (!(size_of(made) < OPEN)) report_non_finite(at, made, real(value, a.error), Cell{}, Cell{});
    return made;
}

// With RelaxedPrecision, a value may be held as an f16 at any time.
SCALAR(relax) {
    if (a.is_exact() && size_of(a) <= 0x1p14 && (a.real() == 0 || size_of(a) >= 0x1p-14) &&
        nearest(a.real(), FORMATS[F16]) == a.real())
        return a;
    return settle(at.op, a.real(), a.error + at.op.format.eps * (size_of(a) + a.error), a.tag,
                  mass_of(a), a.additions);
}

}  // namespace

void add_conversions(Table& table) {
    table.insert(table.end(), {
                                  arithmetic<convert, 1, convert_kernel>("FConvert", 5),
                                  scalar<from_integer, 1, from_integer_kernel>("ConvertIToF", 3),
                                  scalar<relax, 1>("FRelax", 6),
                              });
}

}  // namespace interpreter
