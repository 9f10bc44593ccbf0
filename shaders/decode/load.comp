#version 460
// A bare load through the decode callback: one workgroup per tile, written out unchanged.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "decode/source.glsl"

#define MatrixA coopmat<float16_t, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA>
#include "decode/by_tensor.glsl"

layout(binding = OUTPUT_BINDING) buffer Output { float16_t result[]; };

void main() {
    const uint row = gl_WorkGroupID.y * TILE_M, k0 = gl_WorkGroupID.x * TILE_K;
    coopMatStore(load_a(row, k0), result, output_index(0, row, k0), OUTPUT_PITCH,
                 gl_CooperativeMatrixLayoutRowMajor);
}
