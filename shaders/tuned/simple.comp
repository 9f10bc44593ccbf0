#version 460
// One invocation per output element. This is the software path of the tuned kernels' cases.
#include "tuned/operands.glsl"
#include "tuned/widened.glsl"

#ifdef QUANTIZED
#include "tuned/q4_k.glsl"

uvec4 a_chunk(uint row, uint k) {
    const uint block = block_index(row, k), sub_block = k / 32 % 8;
    const uvec4 words = a[block + quant_chunk(k)] >> sub_block % 2 * 4;
    const uvec2 own = k % 16 == 0 ? words.xy : words.zw;
    return eight_weights(scaling_of(a[block], sub_block), own.x, own.y);
}
#else
uvec4 a_chunk(uint row, uint k) { return a[p.a_offset + row * p.a_pitch + k / 8]; }
#endif

void main() {
    const uint own = gl_LocalInvocationIndex;
    const uvec2 at = tile_corner() + uvec2(own / TILE_N, own % TILE_N);
    float sum = 0;
    for (uint k = 0; k < p.k; k += 8) {
        const mat2x4 left = widened(a_chunk(at.x, k));
        const mat2x4 right = widened(b[p.b_offset + at.y * p.b_pitch + k / 8]);
        sum += dot(left[0], right[0]) + dot(left[1], right[1]);
    }
    c[c_index(at)] = sum;
}
