// COUNT products of M x K by K x N, each by one subgroup. Any subgroup size gives the same result.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) readonly buffer C { float c[]; };

#define MatrixA coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define MatrixB coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define MatrixC coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define LOAD(matrix, from, t, rows, columns) \
    coopMatLoad(matrix, from, (t) * rows * columns, columns, gl_CooperativeMatrixLayoutRowMajor)
#define STORE(matrix, to, t) coopMatStore(matrix, to, (t) * M * N, N, gl_CooperativeMatrixLayoutRowMajor)
#define FOR_OWN_TILES(t) for (uint t = gl_SubgroupID; t < COUNT; t += gl_NumSubgroups)
