// Shifts, bit fields, and the counting and finding of bits.
#include "integers.hpp"

namespace interpreter {
namespace {

int highest_bit(u64 bits) {
    int position = -1;
    for (; bits; bits >>= 1) ++position;
    return position;
}

int count_bits(u64 bits) {
    int count = 0;
    for (; bits; bits &= bits - 1) ++count;
    return count;
}

u64 reversed(u64 bits) {
    u64 made = 0;
    for (int at = 0; at < 64; ++at) made = made << 1 | (bits >> at & 1);
    return made;
}

FORMULA(bit_count, count_bits(a))
FORMULA(bit_reverse, reversed(a) >> (64 - w.digits))
FORMULA(lowest_bit, highest_bit(a & (0 - a)))
FORMULA(unsigned_top_bit, highest_bit(a))
FORMULA(signed_top_bit, highest_bit(u64(w.extended(a) < 0 ? ~w.extended(a) : w.extended(a))))
// One word, by its immediate, of a mask with so many low bits.
FORMULA(mask_word,
        low_bits(unsigned(std::clamp<i64>(w.extended(a) - 32 * i64(w.immediate[0]), 0, 32))))

HOT Cell shifted(const At& at, u64 bits, const Cell& a, const Cell& b) {
    const Cell made = from(at, bits, a, b);
    return b.bits < u64(at.op.format.digits) ? made : flawed(at, Flaw::Shift, made, b);
}

SCALAR(shift_left) { return shifted(at, a.bits << (b.bits & 63), a, b); }
SCALAR(shift_right) { return shifted(at, a.bits >> (b.bits & 63), a, b); }
SCALAR(shift_signed) { return shifted(at, u64(SIGNED(a) >> (b.bits & 63)), a, b); }

FORMULA(left_bits, a << (b & 63))
FORMULA(right_bits, a >> (b & 63))
FORMULA(signed_right_bits, ((a ^ w.sign) >> (b & 63)) - (w.sign >> (b & 63)))
FORMULA(is_shift_within, b < w.digits)

HOT u64 field_of(const Widths& w, u64 a, u64 b, u64 c) {
    const u64 above = (w.mask & 1) << (c & 63), sign = above >> 1 & (0 - w.is_signed);
    return ((a >> (b & 63) & (above - 1)) ^ sign) - sign;
}

FORMULA(field_bits, field_of(w, a, b, c))
FORMULA(is_field_within, ((b | c) < 64) & (b + c <= w.digits))

// Of the field with offset b and length c.
HOT Cell of_field(const At& at, u64 bits, const Cell& a, const Cell& b, const Cell& c) {
    const Cell place = from(at, 0, b, c), made = from(at, bits, a, place);
    const u64 width = u64(at.op.format.digits);
    return b.bits <= width && c.bits <= width - b.bits ? made
                                                       : flawed(at, Flaw::Shift, made, place);
}

SCALAR(extract_field) {
    const u64 ones = low_bits(unsigned(c.bits & 127)), field = a.bits >> (b.bits & 63) & ones;
    const bool is_negative = at.op.flags & Signed && field > ones >> 1;
    return of_field(at, is_negative ? field | ~ones : field, a, b, c);
}

SCALAR(place_field) {
    return of_field(at, (a.bits & low_bits(unsigned(c.bits & 127))) << (b.bits & 63), a, b, c);
}

}  // namespace

void add_bits(Table& table) {
    table.insert(
        table.end(),
        {
            scalar<shift_left, 2, on_integers<left_bits, is_shift_within>>("ShiftLeftLogical"),
            scalar<shift_right, 2, on_integers<right_bits, is_shift_within>>("ShiftRightLogical"),
            scalar<shift_signed, 2, on_integers<signed_right_bits, is_shift_within>>(
                "ShiftRightArithmetic"),
            simple<bit_count, 1>("BitCount", 8),
            simple<bit_reverse, 1>("BitReverse", 30),
            simple<lowest_bit, 1>("FindILsb", 10),
            simple<unsigned_top_bit, 1>("FindUMsb", 10),
            simple<signed_top_bit, 1>("FindSMsb", 10),
            scalar<extract_field, 3, on_integers<field_bits, is_field_within>>("ExtractField", 3),
            scalar<place_field, 3>("PlaceField", 3),
            simple<mask_word, 1>("MaskWord"),
        });
}

}  // namespace interpreter
