// Q8_0: 32 values in 34 bytes. value = d * q.
layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer Block {
    float16_t d;
    int8_t qs[32];
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    const uint index = coord_in_block[0] + coord_in_block[1];
    return float16_t(float(block.d) * float(block.qs[index]));
}
