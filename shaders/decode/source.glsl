// A quantized matrix as a source for the shaders in load/. The output, at the place of C, is the
// matrix rounded up to whole tiles with zeros. Tiles are multiples of the software workgroup.
#include "gemm/parameters.glsl"
#include "decode/by_hand.glsl"

#define OUTPUT_BINDING 1
#define OUTPUT_PITCH p.c_pitch

bool in_output(uint row, uint column) { return true; }

uint output_index(uint matrix, uint row, uint column) {
    return p.c_offset + row * p.c_pitch + column;
}

uint element_bits(uint matrix, uint row, uint column) {
    if (row >= p.m || column >= p.k) return 0;
    return packFloat2x16(f16vec2(decode_by_hand(row, column), 0));
}
