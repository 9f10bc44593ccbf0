#version 460
// A whole shader that loads a Q4_K matrix which is stored K-block first, and writes it out.
// The block size comes from -D BLOCK=0,256 and the like, or else from the push constants.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_buffer_reference : require
#include "common/types.glsl"
#include "formats/q4_k.glsl"

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Weights { uint weights[]; };
layout(binding = 1) writeonly buffer Result { float16_t result[]; };
layout(push_constant) uniform Sizes { uint m, k, block[2]; } p;

#ifndef BLOCK
#define BLOCK p.block[0], p.block[1]
#endif

const uint ROWS = 32, COLUMNS = 128;

void main() {
    const uint row = gl_WorkGroupID.y * ROWS, k0 = gl_WorkGroupID.x * COLUMNS;
    tensorLayoutNV<2> source = createTensorLayoutNV(2);
    source = setTensorLayoutBlockSizeNV(source, BLOCK);
    source = setTensorLayoutDimensionNV(source, p.k, p.m);
    source = setTensorLayoutStrideNV(source, p.m, 1);

    coopmat<float16_t, gl_ScopeWorkgroup, ROWS, COLUMNS, gl_MatrixUseA> tile;
    coopMatLoadTensorNV(tile, weights, 0, sliceTensorLayoutNV(source, k0, COLUMNS, row, ROWS),
                        createTensorViewNV(2, false, 1, 0), decode);
    coopMatStore(tile, result, row * p.k + k0, p.k, gl_CooperativeMatrixLayoutRowMajor);
}
