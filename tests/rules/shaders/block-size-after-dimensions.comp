#version 460
// buffers.y.reference = "x[:64]"
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

layout(buffer_reference, buffer_reference_align = 4) readonly buffer Block { float at[4]; };
float decode(const in Block block, const in uint coords[2], const in uint within[2]) {
    return block.at[within[1]];
}
void main() {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    EITHER(, tensor = setTensorLayoutBlockSizeNV(tensor, 1, 4));
    tensor = setTensorLayoutDimensionNV(tensor, 8, 8);
    EITHER(tensor = setTensorLayoutBlockSizeNV(tensor, 1, 4), );  // late-block-size
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor, decode);
    coopMatStore(tile, y, 0, 8, ROWS);
}
