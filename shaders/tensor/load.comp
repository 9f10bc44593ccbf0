#version 460
// coopMatLoadTensorNV, one workgroup per matrix. The result leaves through the KHR store, so
// that a fault in tensor addressing cannot cancel itself.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "common/bits.glsl"
#include "tensor/setters.glsl"

#define Matrix coopmat<ELEMENT, SCOPE, TILE_M, TILE_N, USE>

layout(binding = 1) readonly buffer Tensor { ELEMENT data[]; };
layout(binding = OUTPUT_BINDING) buffer Output { ELEMENT result[]; };

void main() {
    Matrix loaded = Matrix(from_bits(kept_bits));
    coopMatLoadTensorNV(loaded, data, access.element_offset, ADDRESSING);
    coopMatStore(loaded, result, output_index(gl_WorkGroupID.z, 0, 0), OUTPUT_PITCH,
                 gl_CooperativeMatrixLayoutRowMajor);
}
