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

UNARY(bit_count, count_bits(a.bits))
UNARY(bit_reverse, reversed(a.bits) >> at.op.unused_bits)
UNARY(lowest_bit, highest_bit(a.bits & (0 - a.bits)))
UNARY(unsigned_top_bit, highest_bit(a.bits))
UNARY(signed_top_bit, highest_bit(u64(SIGNED(a) < 0 ? ~SIGNED(a) : SIGNED(a))))
// One word, by its immediate, of a mask with so many low bits.
UNARY(mask_word, low_bits(unsigned(std::clamp<i64>(SIGNED(a) - 32 * at.op.immediate[0], 0, 32))))

HOT Cell shifted(const At& at, u64 bits, const Cell& a, const Cell& b) {
    const Cell made = from(at, bits, a, b);
    return b.bits < u64(at.op.format.digits) ? made : flawed(at, Flaw::Shift, made, b);
}

SCALAR(shift_left) { return shifted(at, a.bits << (b.bits & 63), a, b); }
SCALAR(shift_right) { return shifted(at, a.bits >> (b.bits & 63), a, b); }
SCALAR(shift_signed) { return shifted(at, u64(SIGNED(a) >> (b.bits & 63)), a, b); }

SHORTCUT(shift_left_within) {
    return are_exact(a, b) && b.bits < u64(op.format.digits) &&
           assign(made, a.bits << b.bits & op.mask, 0, std::max(a.tag, b.tag));
}

SHORTCUT(shift_right_within) {
    return are_exact(a, b) && b.bits < u64(op.format.digits) &&
           assign(made, a.bits >> b.bits, 0, std::max(a.tag, b.tag));
}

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
    table.insert(table.end(), {
                                  scalar<shift_left, 2, shift_left_within>("ShiftLeftLogical"),
                                  scalar<shift_right, 2, shift_right_within>("ShiftRightLogical"),
                                  scalar<shift_signed, 2>("ShiftRightArithmetic"),
                                  scalar<bit_count, 1>("BitCount", 8),
                                  scalar<bit_reverse, 1>("BitReverse", 30),
                                  scalar<lowest_bit, 1>("FindILsb", 10),
                                  scalar<unsigned_top_bit, 1>("FindUMsb", 10),
                                  scalar<signed_top_bit, 1>("FindSMsb", 10),
                                  scalar<extract_field, 3>("ExtractField", 3),
                                  scalar<place_field, 3>("PlaceField", 3),
                                  scalar<mask_word, 1>("MaskWord"),
                              });
}

}  // namespace interpreter
