// Integer and boolean arithmetic.
#include "integers.hpp"

namespace interpreter {
namespace {

u64 upper_half(u64 a, u64 b) {
    const u64 low = u64(u32(a)) * u32(b), one = (a >> 32) * u32(b) + (low >> 32),
              other = u32(a) * (b >> 32) + u32(one);
    return (a >> 32) * (b >> 32) + (one >> 32) + (other >> 32);
}

SIMPLE(add, a.bits + b.bits)
SIMPLE(subtract, a.bits - b.bits)
SIMPLE(exclusive_or, a.bits ^ b.bits)
SIMPLE(equal, a.bits == b.bits)
SIMPLE(unequal, a.bits != b.bits)
SIMPLE(below, a.bits < b.bits)
SIMPLE(below_or_equal, a.bits <= b.bits)
SIMPLE(less, SIGNED(a) < SIGNED(b))
SIMPLE(less_or_equal, SIGNED(a) <= SIGNED(b))
SIMPLE(unsigned_min, std::min(a.bits, b.bits))
SIMPLE(unsigned_max, std::max(a.bits, b.bits))
SIMPLE(signed_min, std::min(SIGNED(a), SIGNED(b)))
SIMPLE(signed_max, std::max(SIGNED(a), SIGNED(b)))
SIMPLE(blocks_along, b.bits ? (a.bits + b.bits - 1) / b.bits : 0)
UNARY(invert, ~a.bits)
UNARY(negate, 0 - a.bits)
UNARY(absolute, SIGNED(a) < 0 ? 0 - a.bits : a.bits)
UNARY(sign, (SIGNED(a) > 0) - (SIGNED(a) < 0))
UNARY(zero_extend, a.bits)
UNARY(sign_extend, SIGNED(a))

// An operand that decides the result by itself hides whatever the other is.
SCALAR(both) {
    if (!are_exact(a, b) && ((a.is_exact() && !a.bits) || (b.is_exact() && !b.bits)))
        return integer(0);
    return from(at, a.bits & b.bits, a, b);
}

SCALAR(either) {
    const u64 all = at.op.mask;
    if (!are_exact(a, b) && ((a.is_exact() && a.bits == all) || (b.is_exact() && b.bits == all)))
        return integer(all);
    return from(at, a.bits | b.bits, a, b);
}

SCALAR(multiply) {
    if (!are_exact(a, b) && ((a.is_exact() && !a.bits) || (b.is_exact() && !b.bits)))
        return integer(0);
    Cell made = from(at, a.bits * b.bits, a, b);
    if (a.bits * b.bits > at.op.mask >> 1 && !made.tag && at.op.unused_bits) {
        const bool wraps = at.op.flags & Signed ? SIGNED(a) * SIGNED(b) != SIGNED(made)
                                                : a.bits * b.bits != made.bits;
        if (wraps) made.tag = tag_of(Flaw::Wrapped, at.op.site);
    }
    return made;
}

SHORTCUT(both_exactly) {
    return are_exact(a, b) && assign(made, a.bits & b.bits, 0, std::max(a.tag, b.tag));
}
SHORTCUT(either_exactly) {
    return are_exact(a, b) && assign(made, a.bits | b.bits, 0, std::max(a.tag, b.tag));
}

SHORTCUT(multiply_small) {
    return are_exact(a, b) && a.bits * b.bits <= op.mask >> 1 &&
           assign(made, a.bits * b.bits, 0, std::max(a.tag, b.tag));
}

SCALAR(unsigned_upper) {
    return from(at,
                at.op.unused_bits ? a.bits * b.bits >> (64 - at.op.unused_bits)
                                  : upper_half(a.bits, b.bits),
                a, b);
}

SCALAR(signed_upper) {
    const u64 excess = (SIGNED(a) < 0 ? b.bits : 0) + (SIGNED(b) < 0 ? a.bits : 0);
    return from(at, unsigned_upper(at, a, b, c).bits - excess, a, b);
}

Cell undefined_quotient(const At& at, const Cell& a, const Cell& b) {
    if (!is_undefined(b.tag) && !at.machine.is_consequence(b) &&
        at.machine.is_new(Kind::DivisionByZero, at.op))
        at.machine.report(Kind::DivisionByZero, at.op, at.lane, {b.bits != 0});
    return open_value(std::max(a.tag, b.tag));
}

HOT bool divides(const At& at, const Cell& a, const Cell& b) {
    return b.bits && !(b.bits == at.op.mask && a.bits == (at.op.mask >> 1) + 1);
}

SCALAR(unsigned_divide) {
    if (!b.bits) return undefined_quotient(at, a, b);
    return from(at, at.op.unused_bits ? u32(a.bits) / u32(b.bits) : a.bits / b.bits, a, b);
}

SCALAR(unsigned_modulo) {
    if (!b.bits) return undefined_quotient(at, a, b);
    return from(at, at.op.unused_bits ? u32(a.bits) % u32(b.bits) : a.bits % b.bits, a, b);
}

SCALAR(signed_divide) {
    return divides(at, a, b) ? from(at, u64(SIGNED(a) / SIGNED(b)), a, b)
                             : undefined_quotient(at, a, b);
}

// Immediates: whether it has the divisor's sign, and whether negative operands are defined, which
// in Vulkan takes maintenance8.
SCALAR(signed_remainder) {
    if (!divides(at, a, b)) return undefined_quotient(at, a, b);
    i64 rest = SIGNED(a) % SIGNED(b);
    if (at.op.immediate[0] && rest && (rest < 0) != (SIGNED(b) < 0)) rest += SIGNED(b);
    Cell made = from(at, u64(rest), a, b);
    if ((SIGNED(a) < 0 || SIGNED(b) < 0) && !at.op.immediate[1]) made.open();
    return made;
}

SHORTCUT(divide_words) {
    return are_exact(a, b) && b.bits && op.unused_bits &&
           assign(made, u32(a.bits) / u32(b.bits), 0, std::max(a.tag, b.tag));
}

SHORTCUT(modulo_words) {
    return are_exact(a, b) && b.bits && op.unused_bits &&
           assign(made, u32(a.bits) % u32(b.bits), 0, std::max(a.tag, b.tag));
}

SCALAR(saturating_add) {
    const u64 sum = (a.bits + b.bits) & at.op.mask, top = at.op.mask >> 1;
    if (!(at.op.flags & Signed)) return from(at, sum < a.bits ? at.op.mask : sum, a, b);
    const bool overflows = (a.bits > top) == (b.bits > top) && (sum > top) != (a.bits > top);
    return from(at, overflows ? top + (a.bits > top) : sum, a, b);
}

// Of four bytes in each operand. Immediates: whether those of each are signed.
SCALAR(packed_dot) {
    auto byte = [&](const Cell& cell, int shift, std::size_t which) {
        return at.op.immediate[which] ? i64(std::int8_t(cell.bits >> shift))
                                      : i64(u8(cell.bits >> shift));
    };
    i64 total = 0;
    for (int shift = 0; shift < 32; shift += 8) total += byte(a, shift, 0) * byte(b, shift, 1);
    return from(at, u64(total), a, b);
}

// RelaxedPrecision promises only 16 bits.
SCALAR(relax) {
    Cell made = a;
    if (at.op.flags & Signed ? SIGNED(a) != std::int16_t(a.bits) : a.bits > 0xffff) made.open();
    return made;
}

SCALAR(from_float) {
    const double whole = std::trunc(a.real()), range = 2 * double(at.op.mask / 2 + 1);
    const double low = at.op.flags & Signed ? -range / 2 : 0;
    Cell made = open_value(a.tag);
    if (!(whole >= low && whole < low + range)) return flawed(at, Flaw::Conversion, made, a);
    made.bits = (whole < 0 ? u64(i64(whole)) : u64(whole)) & at.op.mask;
    if (a.is_exact() || std::trunc(a.real() - a.error) == std::trunc(a.real() + a.error))
        made.error = 0;
    return made;
}

}  // namespace

void add_integers(Table& table) {
    table.insert(table.end(), {
                                  scalar<add, 2>("IAdd"),
                                  scalar<subtract, 2>("ISub"),
                                  scalar<multiply, 2, multiply_small>("IMul"),
                                  scalar<unsigned_divide, 2, divide_words>("UDiv", 3),
                                  scalar<unsigned_modulo, 2, modulo_words>("UMod", 3),
                                  scalar<signed_divide, 2>("SDiv", 5),
                                  scalar<signed_remainder, 2>("SRem", 5),
                                  scalar<both, 2, both_exactly>("BitwiseAnd"),
                                  scalar<either, 2, either_exactly>("BitwiseOr"),
                                  scalar<exclusive_or, 2>("BitwiseXor"),
                                  scalar<invert, 1>("Not"),
                                  scalar<negate, 1>("SNegate"),
                                  scalar<absolute, 1>("SAbs"),
                                  scalar<sign, 1>("SSign"),

                                  scalar<equal, 2>("IEqual"),
                                  scalar<unequal, 2>("INotEqual"),
                                  scalar<below, 2>("ULessThan"),
                                  scalar<below_or_equal, 2>("ULessThanEqual"),
                                  scalar<less, 2>("SLessThan"),
                                  scalar<less_or_equal, 2>("SLessThanEqual"),
                                  scalar<unsigned_min, 2>("UMin"),
                                  scalar<unsigned_max, 2>("UMax"),
                                  scalar<signed_min, 2>("SMin"),
                                  scalar<signed_max, 2>("SMax"),
                                  scalar<zero_extend, 1>("UConvert"),
                                  scalar<sign_extend, 1>("SConvert"),
                                  scalar<from_float, 1>("ConvertFToI", 6),

                                  scalar<unsigned_upper, 2>("UMulUpper"),
                                  scalar<signed_upper, 2>("SMulUpper"),
                                  scalar<saturating_add, 2>("IAddSat"),
                                  scalar<packed_dot, 2>("PackedDot", 5),
                                  scalar<relax, 1>("IRelax"),
                                  scalar<blocks_along, 2>("BlocksAlong", 5),

                              });
}

}  // namespace interpreter
