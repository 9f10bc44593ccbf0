// Q5_K: 256 values in 176 bytes. Q4_K, with a fifth bit of each q in qh.
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Block {
    float16_t d, dmin;
    uint8_t scales[12];
    uint8_t qh[32];
    uint8_t qs[128];
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    const uint sub_block = index / 32, lane = sub_block % 4;

    // x is the scale and y the minimum.
    const uvec2 bytes = uvec2(block.scales[lane], block.scales[4 + lane]);
    const uvec2 nibbles = uvec2(block.scales[8 + lane]) >> uvec2(0, 4) & 15;
    const uvec2 six_bits = sub_block < 4 ? bytes & 63 : bytes >> 6 << 4 | nibbles;

    const uint low = uint(block.qs[sub_block / 2 * 32 + index % 32]) >> (sub_block % 2 * 4) & 15;
    const uint high = uint(block.qh[index % 32]) >> sub_block & 1;
    const uint q = high << 4 | low;

    return float16_t(float(block.d) * float(six_bits.x * q) - float(block.dmin) * float(six_bits.y));
}
