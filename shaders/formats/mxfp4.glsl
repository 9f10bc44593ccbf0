// MXFP4: 32 values in 17 bytes, so blocks are not even two-byte aligned. value = 2^(e - 127) * q,
// where q is a four-bit float: a sign, two bits of exponent and one of mantissa.
layout(buffer_reference, std430, buffer_reference_align = 1) readonly buffer Block {
    uint8_t e;
    uint8_t qs[16];
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    const uint q = uint(block.qs[index % 16]) >> (index / 16 * 4) & 15;
    const uint exponent = q >> 1 & 3, mantissa = q & 1;
    const uint halves = exponent == 0 ? mantissa : (2 + mantissa) << (exponent - 1);
    const float magnitude = float(halves) * 0.5 * uintBitsToFloat(uint(block.e) << 23);
    return float16_t(q >= 8 ? -magnitude : magnitude);
}
