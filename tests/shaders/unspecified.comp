#version 460
// A legal copy. -D NAME makes it depend on something that a driver may choose, or go wrong.
#include "prelude.glsl"
#extension GL_NV_cooperative_vector : enable

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) buffer Target { float target[]; };
shared float stage[256];

float first(const in float a, const in float b) { return a; }

tensorLayoutNV<2> square(uint block) {
    return setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, block), 16, 16);
}

layout(buffer_reference, buffer_reference_align = 2) readonly buffer Block {
    uint word;
    uint16_t tag;
};

float decode(const in Block block, const in uint coords[2], const in uint within[2]) {
    return float(block.tag);
}

void main() {
    Matrix(float, 16, 16, Accumulator) tile, unset;
    coopMatLoad(tile, source, 0, 16, ROW_MAJOR);
#if defined(NOT_INITIALISED)
    tile += unset;
#elif defined(OWN_ELEMENTS)
    for (int i = 0; i < tile.length(); ++i) tile[i] = source[i * 64 + gl_LocalInvocationIndex];
#elif defined(ORDER)
    coopMatReduceNV(tile, tile, gl_CooperativeMatrixReduceRowNV, first);
#elif defined(TRANSPOSED)
    coopMatLoad(tile, source, 0, 16, COLUMN_MAJOR);
#elif defined(NO_BARRIER) || defined(BARRIER) || defined(NEVER_WRITTEN)
    for (uint i = gl_LocalInvocationIndex; i < 256; i += 64) {
#ifdef NEVER_WRITTEN
        if (i != 100)
#endif
        stage[255 - i] = source[255 - i];
    }
#ifndef NO_BARRIER
    barrier();
#endif
    coopMatLoad(tile, stage, 0, 16, ROW_MAJOR);  // NEVER_WRITTEN
#elif defined(SHORT_SPAN)
    coopMatLoadTensorNV(tile, source, 0, sliceTensorLayoutNV(square(1), 0, 4, 0, 16));
#elif defined(PADDED_BLOCK)
    coopMatLoadTensorNV(tile, source, 0, square(4), decode);
#elif defined(VECTORS)
    coopvecNV<float, 4> vector;
    coopVecLoadNV(vector, source, 0);  // VECTORS
    tile[0] += vector[1];
#endif
    coopMatStore(tile, target, 0, 16, ROW_MAJOR);
}
