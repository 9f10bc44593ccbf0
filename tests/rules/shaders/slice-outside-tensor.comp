#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

void main() {
    tensorLayoutNV<2> tensor = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 12, 8);
    tensor = sliceTensorLayoutNV(tensor, EITHER(8, 4) + zero, 8, 0, 8);  // tensor-layout
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor);
    coopMatStore(tile, y, 0, 8, ROWS);
}
