// A Q4_K block as nine chunks: d, dmin and the scales, then two chunks of quants for each pair of
// sub-blocks. The even sub-block has the low nibbles.
const uint BLOCK_VALUES = 256, BLOCK_CHUNKS = 9;

uint block_index(uint row, uint k) {
    return p.a_offset + row * p.a_pitch + k / BLOCK_VALUES * BLOCK_CHUNKS;
}

// The chunk of a block with the quant of column k.
uint quant_chunk(uint k) { return 1 + k / 32 % 8 / 2 * 2 + k / 16 % 2; }

// A value of this sub-block is x * quant + y.
vec2 scaling_of(uvec4 header, uint sub_block) {
    const uvec2 later = uvec2(header.w, header.w >> 4) & 0x0F0F0F0F | header.yz >> 2 & 0x30303030;
    const uvec2 six_bits = (sub_block < 4 ? header.yz : later) >> sub_block % 4 * 8 & 63;
    const vec2 scaled = vec2(unpackFloat2x16(header.x)) * vec2(six_bits);
    return vec2(scaled.x, -scaled.y);
}

// The quant stays where it is in the word: dividing the scale instead is exact, and is shared.
float weight(vec2 scaling, uint word, uint bit) {
    return fma(float(word & 15u << bit), scaling.x * (1.0 / float(1u << bit)), scaling.y);
}

uint two_weights(vec2 scaling, uint word, uint bit) {
    return packFloat2x16(f16vec2(weight(scaling, word, bit), weight(scaling, word, bit + 8)));
}

// The low nibbles of eight bytes, as a chunk of f16.
uvec4 eight_weights(vec2 scaling, uint first, uint second) {
    return uvec4(two_weights(scaling, first, 0), two_weights(scaling, first, 16),
                 two_weights(scaling, second, 0), two_weights(scaling, second, 16));
}
