#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_buffer_reference : require
#include "common/types.glsl"

#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor
#define COLUMN_MAJOR gl_CooperativeMatrixLayoutColumnMajor
#define CLAMPED gl_CooperativeMatrixClampModeConstantNV
#define Matrix(type, rows, columns, use) coopmat<type, SCOPE, rows, columns, gl_MatrixUse##use>
#ifndef SCOPE
#define SCOPE gl_ScopeWorkgroup
#endif
