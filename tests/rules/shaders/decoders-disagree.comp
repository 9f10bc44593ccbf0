#version 460
#extension GL_NV_cooperative_matrix2 : require
#extension GL_NV_cooperative_matrix_decode_vector : require
#include "prelude.glsl"

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Block { float at[4]; };
float one(const in Block block, const in uint coords[2], const in uint within[2]) {
    return block.at[within[1]];
}
vec4 four(const in Block block, const in uint coords[2], const in uint within[2]) {
    return vec4(block.at[0], block.at[1], block.at[2], EITHER(99, block.at[3]));
}
void main() {
    tensorLayoutNV<2> tensor = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 4);
    tensor = setTensorLayoutDimensionNV(tensor, 8, 8);
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor, one, four);  // vector-decode
    coopMatStore(tile, y, 0, 8, ROWS);
}
