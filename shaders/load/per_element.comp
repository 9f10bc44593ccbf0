#version 460
// The same addresses as the software path, called from coopMatPerElementNV: one subgroup per
// fragment of the output.
#include "common/operations.glsl"
#include "common/types.glsl"
#include "common/matrices.glsl"
#include "common/bits.glsl"
#include "source"  // tensor/source.glsl or decode/source.glsl, chosen by the host

#define Fragment coopmat<ELEMENT, gl_ScopeSubgroup, TILE_M, TILE_N, USE>

layout(binding = OUTPUT_BINDING) buffer Output { ELEMENT result[]; };

ELEMENT element(const in uint r, const in uint s, const in ELEMENT old, const in uint matrix,
                const in uint row, const in uint column) {
    return from_bits(element_bits(matrix, row + r, column + s));
}

void main() {
    const uint matrix = gl_WorkGroupID.z;
    const uint row = gl_WorkGroupID.y * TILE_M, column = gl_WorkGroupID.x * TILE_N;
    Fragment fragment = Fragment(from_bits(0u));
    coopMatPerElementNV(fragment, fragment, element, matrix, row, column);
    coopMatStore(fragment, result, output_index(matrix, row, column), OUTPUT_PITCH,
                 gl_CooperativeMatrixLayoutRowMajor);
}
