// IQ4_NL: 32 values in 18 bytes, laid out like Q4_0. Each nibble selects one of 16 levels.
layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer Block {
    float16_t d;
    uint8_t qs[16];
};

const int LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    const uint q = uint(block.qs[index % 16]) >> (index / 16 * 4) & 15;
    return float16_t(float(block.d) * float(LEVELS[q]));
}
