#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

void main() {
    tensorLayoutNV<2> tensor = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 8, 8);
    tensor = setTensorLayoutStrideNV(tensor, EITHER(4, 8) + zero, 1);  // overlapping-strides
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor);
    coopMatStore(tile, y, 0, 8, ROWS);
}
