#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

void main() {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
    tensor = setTensorLayoutBlockSizeNV(tensor, EITHER(0, 1) + zero, 1);  // tensor-layout
    tensor = setTensorLayoutDimensionNV(tensor, 8, 8);
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor);
    coopMatStore(tile, y, 0, 8, ROWS);
}
