#version 460
// coopMatStoreTensorNV, one workgroup per access. The matrix arrives through the KHR load.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "common/bits.glsl"
#include "tensor/setters.glsl"

layout(binding = 1) readonly buffer Source { ELEMENT source[]; };
layout(binding = OUTPUT_BINDING) buffer Tensor { ELEMENT data[]; };

void main() {
    coopmat<ELEMENT, SCOPE, TILE_M, TILE_N, USE> matrix;
    coopMatLoad(matrix, source, matrix_offset, matrix_pitch, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStoreTensorNV(matrix, data, ACCESS.element_offset, ADDRESSING);
}
