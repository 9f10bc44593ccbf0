#version 460
// VK_NV_cooperative_matrix2: one workgroup per output tile, through tensor loads and stores.
// CLAMP is Constant where tiles overhang, and otherwise Undefined, the drivers' fast path.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "gemm/operands.glsl"

#define MatrixA coopmat<ELEMENT, gl_ScopeWorkgroup, TILE_M, TILE_K, gl_MatrixUseA>
#define MatrixB coopmat<ELEMENT, gl_ScopeWorkgroup, TILE_K, TILE_N, gl_MatrixUseB>
#define MatrixC coopmat<ACCUMULATOR, gl_ScopeWorkgroup, TILE_M, TILE_N, gl_MatrixUseAccumulator>
#define Layout tensorLayoutNV<2, CLAMP>

Layout row_major(uint rows, uint columns, uint pitch) {
    Layout tensor = createTensorLayoutNV(2, CLAMP);
    tensor = setTensorLayoutDimensionNV(tensor, rows, columns);
    return setTensorLayoutStrideNV(tensor, pitch, 1);
}

#ifdef QUANTIZED
#include "decode/by_tensor.glsl"
#else
MatrixA load_a(uint row, uint k0) {
    MatrixA tile;
    Layout tensor = row_major(p.m, p.k, p.a_pitch);
    coopMatLoadTensorNV(tile, a, p.a_offset, sliceTensorLayoutNV(tensor, row, TILE_M, k0, TILE_K));
    return tile;
}
#endif

void main() {
    const uint row = gl_WorkGroupID.y * TILE_M, column = gl_WorkGroupID.x * TILE_N;
    Layout b_layout = row_major(p.k, p.n, p.b_pitch);
    Layout c_layout = row_major(p.m, p.n, p.c_pitch);

    MatrixC sum = MatrixC(0);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K) {
        MatrixB b_tile;
        coopMatLoadTensorNV(b_tile, b, p.b_offset,
                            sliceTensorLayoutNV(b_layout, k0, TILE_K, column, TILE_N));
        sum = coopMatMulAdd(load_a(row, k0), b_tile, sum);
    }
    coopMatStoreTensorNV(sum, c, p.c_offset,
                         sliceTensorLayoutNV(c_layout, row, TILE_M, column, TILE_N));
}
