#version 460
// VK_NV_cooperative_matrix2: one workgroup per output tile, through tensor loads and stores.
// CLAMP is Constant where tiles overhang, and otherwise Undefined, the drivers' fast path.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "gemm/operands.glsl"
#define SCOPE gl_ScopeWorkgroup
#include "gemm/tiles.glsl"

#define Layout tensorLayoutNV<2, CLAMP>

Layout row_major(uint rows, uint columns, uint pitch) {
    Layout tensor = createTensorLayoutNV(2, CLAMP);
    tensor = setTensorLayoutDimensionNV(tensor, rows, columns);
    return setTensorLayoutStrideNV(tensor, pitch, 1);
}

#ifdef ANY_STORAGE
#include "gemm/nv2_any_storage.glsl"
#else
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

MatrixB load_b(uint k0, uint column) {
    MatrixB tile;
    Layout tensor = row_major(p.k, p.n, p.b_pitch);
    coopMatLoadTensorNV(tile, b, p.b_offset, sliceTensorLayoutNV(tensor, k0, TILE_K, column, TILE_N));
    return tile;
}

void store_c(MatrixC tile, uint row, uint column) {
    Layout tensor = row_major(p.m, p.n, p.c_pitch);
    coopMatStoreTensorNV(tile, c, p.c_offset, sliceTensorLayoutNV(tensor, row, TILE_M, column, TILE_N));
}
#endif

MatrixC product(uint row, uint column) {
    MatrixC sum = first_sum(row, column);
    for (uint k0 = 0; k0 < p.k; k0 += TILE_K)
        sum = multiply_add(load_a(row, k0), load_b(k0, column), sum);
    return sum;
}

void main() {
    const uint row = gl_WorkGroupID.y * TILE_M, column = gl_WorkGroupID.x * TILE_N;
    MatrixC sum = over_parts(product(row, column), ACCUMULATOR);
    apply_alpha_and_beta(sum, row, column);
    store_c(sum, row, column);
}
