#version 460
// coopMatLoadTensorNV, one workgroup per matrix. The result leaves through the KHR store, so
// that a fault in tensor addressing cannot cancel itself.
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "common/bits.glsl"
#include "tensor/setters.glsl"

#define Matrix coopmat<ELEMENT, SCOPE, TILE_M, TILE_N, USE>

#ifdef CALLBACK
#include "tensor/callback.glsl"
layout(binding = 1) readonly buffer Tensor { uint16_t data[]; };

ELEMENT decode(const in Block block, const in uint block_coords[RANK],
               const in uint coord_in_block[RANK]) {
    return from_bits(callback_bits(block, block_coords, coord_in_block));
}
#define ARGUMENTS ADDRESSING, decode
#else
layout(binding = 1) readonly buffer Tensor { ELEMENT data[]; };
#define ARGUMENTS ADDRESSING
#endif

layout(binding = OUTPUT_BINDING) buffer Output { ELEMENT result[]; };

void main() {
    Matrix loaded = Matrix(from_bits(kept_bits));
    coopMatLoadTensorNV(loaded, data, ACCESS.element_offset, ARGUMENTS);
    coopMatStore(loaded, result, output_index(gl_WorkGroupID.z, 0, 0), OUTPUT_PITCH,
                 gl_CooperativeMatrixLayoutRowMajor);
}
