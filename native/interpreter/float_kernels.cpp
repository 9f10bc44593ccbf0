#include "float_kernels.hpp"

#include "real_lanes.hpp"

namespace interpreter {
namespace {

using namespace branchless;

constexpr u64 COMPUTED = u64(F32) << FORM_SHIFT;

// Sums of exact terms take much more work to follow, and most shaders have none. So a kernel has
// a short form, which only says that it met one, and a long form.
struct Result {
    Real real;
    Mask is_done;
    Mask needs_long_form = 0;
};

// Two to the power of `grain_of`.
HOT double unit_of(const Real& x) {
    const u64 bits = bit_cast<u64>(x.size());
    const double rest =
        only_if(mask((bits & low_bits(52)) != 0), bit_cast<double>(bits & (bits - 1)));
    const u64 grain = ((x.terms >> GRAIN_SHIFT & 0xff) ^ 0x80) + (1023 - 0x80);
    const double own = pick(mask(x.value == 0), OPEN, x.size() - rest);
    return pick(mask(x.additions() == 0), own, bit_cast<double>(grain << 52));
}

HOT u64 grain_bits(double unit) {
    return (((bit_cast<u64>(unit) >> 52) - 1023) & 0xff) << GRAIN_SHIFT;
}

HOT Mask is_exact_in_any_order(const Rounding& r, double mass, double unit) {
    return mask(unit >= r.tiny) & mask(unit <= 0x1p127) & mask(mass <= unit * r.span);
}

// As `owed`.
HOT double owed(const Real& x) {
    return only_if(mask(x.error == 0), small_to_double(x.additions()));
}

// `first` is the first operand before it was rounded, which differs from it in a fused sum.
template <bool is_long>
HOT Result sum(const Rounding& r, const Real& a, const Real& b, double first) {
    const double left = a.mass(), right = b.mass(), mass = left + right, value = first + b.value;
    const double roundings = (small_to_double(b.additions() + 1) + owed(a)) * (left + a.error) +
                             (small_to_double(a.additions() + 1) + owed(b)) * (right + b.error);
    const double error =
        a.error + b.error + r.eps * roundings + smaller(r.tiny, mass) + std::fabs(first - a.value);
    const double variance =
        a.variance() + b.variance() + (square(r.half_eps * a.value) + square(r.half_eps * b.value));
    const u64 count = a.additions() + b.additions() + 1;
    const u64 additions = (count | (0 - (count >> 16))) & 0xffff;
    const Mask are_exact = mask(a.error + b.error == 0);
    if constexpr (!is_long) {
        Real made = r.settle(value, error, mass, additions, variance);
        return {made, r.finite(made, mass), are_exact};
    }
    const double unit = smaller(unit_of(a), unit_of(b));
    const Mask is_pair =
        mask(count == 1) & mask(value - a.value == b.value) & mask(value - b.value == a.value);
    const Mask stays_exact =
        are_exact & is_exact_in_any_order(r, pick(is_pair, std::fabs(value), mass), unit);
    Real made = r.settle(value, only_if(~stays_exact, error), mass,
                         additions | (grain_bits(unit) & stays_exact), variance);
    const Mask is_done = r.finite(made, mass) & (~are_exact | mask(mass <= r.top));
    // Adding nothing leaves the other operand as it is.
    const Mask is_b = mask(left == 0), is_either = are_exact & (is_b | mask(right == 0));
    made.value = pick(is_either, value, made.value);
    made.error = only_if(~is_either, made.error), made.spread = only_if(~is_either, made.spread);
    made.excess = pick(is_either, a.excess + b.excess, made.excess);
    made.terms =
        pick(is_either, (pick(is_b, b.terms, a.terms) & low_bits(FORM_SHIFT)) | r.form, made.terms);
    return {made, is_done, are_exact};
}

template <bool is_long>
HOT Result product(const Rounding& r, const Real& a, const Real& b) {
    const double left = a.size(), right = b.size(), value = a.value * b.value;
    const double mass = left * right + a.excess * right + left * b.excess;
    const double carried = left * b.error + right * a.error + a.error * b.error;
    const double error = carried + r.eps * (1 + owed(a) + owed(b)) * (mass + carried);
    const double variance = square(a.value) * b.variance() + square(b.value) * a.variance() +
                            square(r.half_eps * value);
    const Mask may_be_exact =
        mask(a.error + b.error == 0) & mask((bit_cast<u64>(value) & r.spare_bits) == 0);
    const Mask is_sum = mask(((a.terms | b.terms) & 0xffff) != 0);
    const double exact_mass = a.mass() * b.mass();
    Mask stays_exact = ~is_sum & mask(r.nearest(value) == value);
    u64 terms = 0;
    if constexpr (is_long) {
        const double unit = unit_of(a) * unit_of(b);
        const Mask fits = may_be_exact & is_sum & is_exact_in_any_order(r, exact_mass, unit);
        const Mask is_nothing = mask(exact_mass == 0);
        terms = (1 | grain_bits(unit)) & fits & ~is_nothing;
        stays_exact |= fits | is_nothing;
    }
    stays_exact &= may_be_exact;
    const double own_mass = pick(stays_exact, exact_mass, mass);
    Real made = r.settle(value, only_if(~stays_exact, error), own_mass, terms, variance);
    return {made, r.finite(made, own_mass), may_be_exact & is_sum};
}

// The product of two operands that have nothing but their bits, as loaded values do.
HOT Result bare_product(const Rounding& r, const Real& a, const Real& b) {
    const double value = a.value * b.value, mass = std::fabs(value);
    const Mask stays_exact = mask(r.nearest(value) == value);
    Real made =
        r.settle(value, only_if(~stays_exact, r.eps * mass), mass, 0, square(r.half_eps * value));
    return {made, r.finite(made, mass)};
}

struct Flags {
    u64 is_any_left, needs_long_form;
};

template <class Compute>
HOT Flags run(const Op& op, const Lanes& lanes, Compute compute) {
    const u64* is_active = lanes.is_active;
    u64* is_left = lanes.is_left();
    return vectorized([=, r = Rounding(op), a = Source(lanes.a), b = Source(lanes.b),
                       c = Source(lanes.c), made = Target(lanes.made), range = lanes.range] {
        u64 any_left = 0, any_long = 0;
        FOR_VECTORS(i, range) {
            Result result = compute(r, a[i], b[i], c[i]);
            made.set(i, result.real);
            const Mask left = ~result.is_done & is_active[i];
            is_left[i] = left;
            any_left |= left, any_long |= result.needs_long_form & is_active[i];
        }
        return Flags{any_left, any_long};
    });
}

Progress progress_of(const Flags& flags) {
    return flags.is_any_left ? Progress::Some : Progress::All;
}

// The hint says whether the long form was needed the last time.
template <template <bool> class Compute>
Progress in_two_forms(const Op& op, const Lanes& lanes) {
    if (!Rounding::covers(op)) return Progress::Nothing;
    if (!lanes.hint) {
        const Flags flags = run(op, lanes, Compute<false>{});
        if (!flags.needs_long_form) return progress_of(flags);
    }
    const Flags flags = run(op, lanes, Compute<true>{});
    lanes.hint = flags.needs_long_form != 0;
    return progress_of(flags);
}

#define COMPUTE                                                              \
    HOT Result operator()([[maybe_unused]] const Rounding& r, const Real& a, \
                          [[maybe_unused]] const Real& b, [[maybe_unused]] const Real& c) const

template <bool is_long>
struct Add {
    COMPUTE { return sum<is_long>(r, a, b, a.value); }
};

template <bool is_long>
struct Subtract {
    COMPUTE {
        return sum<is_long>(r, a, {-b.value, b.error, b.spread, b.excess, b.terms}, a.value);
    }
};

template <bool is_long>
struct Multiply {
    COMPUTE { return product<is_long>(r, a, b); }
};

struct MultiplyBare {
    COMPUTE { return bare_product(r, a, b); }
};

template <bool is_long>
struct Term {
    COMPUTE {
        Result made = product<is_long>(r, a, b);
        made.is_done &= mask(larger(a.mass(), b.mass()) <= r.top / 4);
        return made;
    }
};

template <bool is_long>
HOT Result fused(const Rounding& r, const Result& part, double exact, const Real& c) {
    Result total = sum<is_long>(r, part.real, c, exact);
    return {total.real, part.is_done & total.is_done, part.needs_long_form | total.needs_long_form};
}

template <bool is_long>
struct Fuse {
    COMPUTE { return fused<is_long>(r, product<is_long>(r, a, b), a.value * b.value, c); }
};

template <bool is_long>
struct FuseBare {
    COMPUTE { return fused<is_long>(r, bare_product(r, a, b), a.value * b.value, c); }
};

struct Negate {
    COMPUTE {
        const u64 terms = (a.terms & low_bits(FORM_SHIFT)) | COMPUTED;
        return {{-a.value, a.error, a.spread, a.excess, terms}, ~Mask{0}};
    }
};

struct Absolute {
    COMPUTE { return {{a.size(), a.error, a.spread, 0, COMPUTED}, ~Mask{0}}; }
};

template <bool is_max>
struct Extreme {
    COMPUTE {
        const Mask takes_b = mask(is_max ? a.value < b.value : b.value < a.value);
        const double value = pick(takes_b, b.value, a.value), gap = std::fabs(a.value - b.value);
        const double own = pick(takes_b, b.error, a.error), other = pick(takes_b, a.error, b.error);
        const double error = pick(mask(other < OPEN), larger(own, other - gap), OPEN);
        const double rival = pick(takes_b, a.variance(), b.variance());
        const double variance = larger(pick(takes_b, b.variance(), a.variance()),
                                       only_if(~mask(64 * rival < gap * gap), rival));
        const Mask is_known = mask(error != 0) & mask(variance < OPEN);
        return {{value, error, only_if(is_known, variance + r.least_spread), 0, COMPUTED},
                mask(gap == gap) & mask(std::fabs(value) < OPEN)};
    }
};

struct Narrow {
    Mask is_prescribed;

    COMPUTE {
        const Mask is_free =
            mask(a.error == 0) & (is_prescribed | mask(r.nearest(a.value) == a.value));
        const double error = a.error + only_if(~is_free, r.eps * (a.size() + a.error));
        Real made = r.settle(a.value, error, 0, 0, a.variance() + square(r.half_eps * a.value));
        return {made, r.finite(made, 0)};
    }
};

struct Widen {
    double tiny;  // of the operand's format

    COMPUTE {
        Real made = a;
        made.error = larger(a.error, only_if(r.flushes & mask(a.size() < tiny), a.size()));
        return {made, mask(a.size() < OPEN)};
    }
};

bool are_bare(const Lanes& lanes) { return lanes.a.has_only_bits() && lanes.b.has_only_bits(); }

// Whether any lane of the first operand is subnormal in its format, or not finite.
bool has_unusual_values(const Lanes& lanes, double tiny) {
    return vectorized([=, bits = lanes.a.column(Bits), is_active = lanes.is_active,
                       range = lanes.range] {
        Mask found = 0;
        FOR_VECTORS(i, range) {
            const double size = std::fabs(bit_cast<double>(bits[i]));
            found |= ((mask(size < tiny) & mask(size != 0)) | ~mask(size < OPEN)) & is_active[i];
        }
        return found;
    });
}

}  // namespace

Progress add_kernel(const Op& op, const Lanes& lanes) { return in_two_forms<Add>(op, lanes); }

Progress subtract_kernel(const Op& op, const Lanes& lanes) {
    return in_two_forms<Subtract>(op, lanes);
}

Progress multiply_kernel(const Op& op, const Lanes& lanes) {
    if (Rounding::covers(op) && are_bare(lanes)) return progress_of(run(op, lanes, MultiplyBare{}));
    return in_two_forms<Multiply>(op, lanes);
}

Progress term_kernel(const Op& op, const Lanes& lanes) { return in_two_forms<Term>(op, lanes); }

Progress fuse_kernel(const Op& op, const Lanes& lanes) {
    return are_bare(lanes) ? in_two_forms<FuseBare>(op, lanes) : in_two_forms<Fuse>(op, lanes);
}

Progress negate_kernel(const Op& op, const Lanes& lanes) {
    return progress_of(run(op, lanes, Negate{}));
}

Progress absolute_kernel(const Op& op, const Lanes& lanes) {
    return progress_of(run(op, lanes, Absolute{}));
}

Progress min_kernel(const Op& op, const Lanes& lanes) {
    return progress_of(run(op, lanes, Extreme<false>{}));
}

Progress max_kernel(const Op& op, const Lanes& lanes) {
    return progress_of(run(op, lanes, Extreme<true>{}));
}

Progress compare_kernel(const Op& op, const Lanes& lanes) {
    const u64 *is_active = lanes.is_active, wanted = op.widths.immediate[0];
    u64 *made = lanes.made.column(Bits), *is_left = lanes.is_left();
    const u64 any_left =
        vectorized([=, a = Source(lanes.a), b = Source(lanes.b), range = lanes.range] {
            u64 any = 0;
            FOR_VECTORS(i, range) {
                const double x = a[i].value, y = b[i].value, slack = a[i].error + b[i].error;
                const u64 relation = (mask(x < y) & 1) | (mask(x == y) & 2) | (mask(x > y) & 4);
                made[i] = mask((relation & wanted) != 0) & 1;
                const Mask is_sure = mask(slack == 0) | mask(std::fabs(x - y) > slack);
                const Mask left = (~is_sure | mask(relation == 0)) & is_active[i];
                is_left[i] = left, any |= left;
            }
            return any;
        });
    return any_left ? Progress::Some : Progress::All;
}

Progress convert_kernel(const Op& op, const Lanes& lanes) {
    if (!Rounding::covers(op)) return Progress::Nothing;
    const Format& from = FORMATS[op.source];
    if (op.format.digits < from.digits || op.format.min_exponent > from.min_exponent)
        return progress_of(run(op, lanes, Narrow{mask(op.flags & ToNearest)}));
    if (!lanes.a.has_only_bits() || has_unusual_values(lanes, from.tiny))
        return progress_of(run(op, lanes, Widen{from.tiny}));
    const Range range = lanes.range;
    std::copy_n(lanes.a.column(Bits) + range.first, range.size(),
                lanes.made.column(Bits) + range.first);
    return Progress::All;
}

Progress from_integer_kernel(const Op& op, const Lanes& lanes) {
    if (!op.unused_bits || lanes.has_inexact_operand()) return Progress::Nothing;
    const u64 *a = lanes.a.column(Bits), *is_active = lanes.is_active;
    const u64 sign = op.flags & Signed ? op.widths.sign : 0;
    const double limit = std::min(1 / op.format.eps, op.format.top);
    u64 *made = lanes.made.column(Bits), *is_left = lanes.is_left();
    const u64 any_left = vectorized([=, range = lanes.range] {
        u64 any = 0;
        FOR_VECTORS(i, range) {
            const double value = small_to_double(a[i] ^ sign) - small_to_double(sign);
            made[i] = bit_cast<u64>(value);
            const Mask left = ~mask(std::fabs(value) <= limit) & is_active[i];
            is_left[i] = left, any |= left;
        }
        return any;
    });
    return any_left ? Progress::Some : Progress::All;
}

Progress bitcast_kernel(const Op& op, const Lanes& lanes) {
    if (is_float(op.source) || lanes.has_inexact_operand()) return Progress::Nothing;
    const Range range = lanes.range;
    vectorized([=, from = lanes.a.column(Bits), to = lanes.made.column(Bits),
                is_active = lanes.is_active] {
        FOR_VECTORS(i, range) to[i] = from[i] & is_active[i];
    });
    decode_all(lanes.made, range, op.type, op.flags & KeepsSubnormals);
    return Progress::All;
}

void decode_all(Columns& cells, Range range, Type type, bool keeps_subnormals) {
    if (!is_float(type)) return;
    u64* bits = cells.column(Bits);
    if (type == F64 || type == E4M3) {
        for (std::size_t i = range.first; i < range.end; ++i)
            cells.set(i, decode(bits[i], type, keeps_subnormals));
        return;
    }
    const Format& format = FORMATS[type];
    const u64 mantissa = u64(format.digits - 1), sign = u64(8 * format.bytes - 1);
    const u64 magnitude = low_bits(unsigned(sign)), top_exponent = magnitude >> mantissa;
    const u64 rebias = u64(1022 + format.min_exponent) << 52;
    const double tiny = format.tiny;
    const Mask has_unusual = vectorized([=] {
        Mask found = 0;
        FOR_RANGE(i, range) {
            const u64 rest = bits[i] & magnitude, exponent = rest >> mantissa;
            const u64 moved = rest << (52 - mantissa);
            const Mask is_small = mask(exponent == 0), is_special = mask(exponent == top_exponent);
            // A subnormal is read as if it had the smallest exponent and a leading one.
            const double size = bit_cast<double>(moved + rebias + (is_small & u64{1} << 52)) -
                                only_if(is_small, tiny);
            bits[i] = (bits[i] >> sign << 63) |
                      pick(is_special, moved | 0x7ffull << 52, bit_cast<u64>(size));
            found |= (is_small | is_special) & moved << 12;
        }
        return found;
    });
    if (!has_unusual) return;
    const Mask flushes = mask(!keeps_subnormals);
    const double spread = type == F16 ? SUBNORMAL_F16_SPREAD : 0;
    vectorized([=, errors = cells.claim(Errors), spreads = cells.claim(Spreads)] {
        FOR_RANGE(i, range) {
            const double size = std::fabs(bit_cast<double>(bits[i]));
            const double flushed = only_if(flushes & mask(size < tiny), size);
            errors[i] = bit_cast<u64>(pick(mask(size != size), OPEN, flushed));
            spreads[i] = bit_cast<u64>(only_if(mask(flushed != 0), spread));
        }
    });
}

}  // namespace interpreter
