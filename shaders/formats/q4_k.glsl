// Q4_K: 256 values in 144 bytes, as eight sub-blocks of 32. value = d * scale * q - dmin * min.
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Block {
    float16_t d, dmin;
    uint8_t scales[12];
    uint8_t qs[128];
};

float16_t decode(const in Block block, const in uint block_coords[2],
                 const in uint coord_in_block[2]) {
    // A block spans one axis only, so the other coordinate is 0.
    const uint index = coord_in_block[0] + coord_in_block[1];
    const uint sub_block = index / 32, lane = sub_block % 4;

    // Sub-blocks 0 to 3 keep six bits of a byte each. Their spare bits top up sub-blocks 4 to 7,
    // whose low nibbles share the last four bytes.
    const uint scale_byte = uint(block.scales[lane]), min_byte = uint(block.scales[4 + lane]);
    const uint nibbles = uint(block.scales[8 + lane]);
    const uint scale = sub_block < 4 ? scale_byte & 63 : (scale_byte >> 6) << 4 | nibbles & 15;
    const uint minimum = sub_block < 4 ? min_byte & 63 : (min_byte >> 6) << 4 | nibbles >> 4;

    // Two sub-blocks share 32 bytes; the even one has the low nibbles.
    const uint pair = uint(block.qs[sub_block / 2 * 32 + index % 32]);
    const uint q = pair >> (sub_block % 2 * 4) & 15;

    return float16_t(float(block.d) * float(scale * q) - float(block.dmin) * float(minimum));
}
