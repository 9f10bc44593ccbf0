// One subgroup's PART_M x PART_N of the tile, as matrices of an advertised shape.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#pragma use_vulkan_memory_model

#define MatrixA coopmat<float16_t, gl_ScopeSubgroup, SHAPE_M, SHAPE_K, gl_MatrixUseA>
#define MatrixB coopmat<float16_t, gl_ScopeSubgroup, SHAPE_K, SHAPE_N, gl_MatrixUseB>
#define MatrixC coopmat<float, gl_ScopeSubgroup, SHAPE_M, SHAPE_N, gl_MatrixUseAccumulator>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor

const uint DOWN = PART_M / SHAPE_M, ACROSS = PART_N / SHAPE_N;
const uint PARTS_DOWN = TILE_M / PART_M, PARTS_ACROSS = TILE_N / PART_N;
MatrixC sums[DOWN][ACROSS];

// Where sums[i][j] lies in the tile.
uvec2 place(uint i, uint j) {
    const uvec2 part = uvec2(gl_SubgroupID % PARTS_DOWN, gl_SubgroupID / PARTS_DOWN % PARTS_ACROSS);
    return part * uvec2(PART_M, PART_N) + uvec2(i * SHAPE_M, j * SHAPE_N);
}

MatrixB load_b(uint j, uint k) {
    MatrixB right;
    coopMatLoad(right, b_staged, place(0, j).y * PITCH + k / 8, PITCH,
                gl_CooperativeMatrixLayoutColumnMajor);
    return right;
}

void store_c(MatrixC sum, uint i, uint j) {
    coopMatStore(sum, c, c_index(tile_corner() + place(i, j)), 4 * p.c_pitch, ROW_MAJOR);
}
