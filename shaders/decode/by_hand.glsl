// Calls the decode callback with an address and coordinates taken straight from the way the
// matrix is stored. No tensor layout is involved.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#include "callback"  // the format's file, chosen by the host: defines Block and decode

float16_t decode_by_hand(uint row, uint column) {
    const uint k_block = column / BLOCK_VALUES, within = column % BLOCK_VALUES;
#ifdef K_MAJOR
    const uint index = k_block * p.a_pitch + row;
    const uint block_coords[2] = {k_block, row}, coord_in_block[2] = {within, 0};
#else
    const uint index = row * p.a_pitch + k_block;
    const uint block_coords[2] = {row, k_block}, coord_in_block[2] = {0, within};
#endif
    uint carry;
    const uint low = uaddCarry(a_address_low, (p.a_offset + index) * BLOCK_BYTES, carry);
    return decode(Block(uvec2(low, a_address_high + carry)), block_coords, coord_in_block);
}
