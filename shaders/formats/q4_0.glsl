// Q4_0: 32 values in 18 bytes. value = d * (q - 8). The first 16 values are the low nibbles.
layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer Block {
    float16_t d;
    uint8_t qs[16];
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    const uint q = uint(block.qs[index % 16]) >> (index / 16 * 4) & 15;
    return float16_t(float(block.d) * (float(q) - 8));
}
