// Q6_K: 256 values in 210 bytes, with a signed scale for every 16. value = d * scale * (q - 32).
layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer Block {
    uint8_t ql[128];
    uint8_t qh[64];
    int8_t scales[16];
    float16_t d;
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    // Each run of 128 values has 64 bytes of ql, nibble after nibble, and 32 of qh, pair after pair.
    const uint run = index / 128, within = index % 128;
    const uint low = uint(block.ql[run * 64 + within % 64]) >> (within / 64 * 4) & 15;
    const uint high = uint(block.qh[run * 32 + within % 32]) >> (within / 32 * 2) & 3;
    const int q = int(high << 4 | low) - 32;
    return float16_t(float(block.d) * float(int(block.scales[index / 16]) * q));
}
