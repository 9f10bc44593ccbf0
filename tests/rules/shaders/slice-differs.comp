#version 460
#extension GL_NV_cooperative_matrix2 : require
#include "prelude.glsl"

void main() {
    tensorLayoutNV<2> tensor = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 16, 8);
    tensor = sliceTensorLayoutNV(tensor, EITHER(l / 32, zero) * 8, 8, 0, 8);
    WideTile tile;
    coopMatLoadTensorNV(tile, x, 0, tensor);  // nonuniform-operand
    coopMatStore(tile, y, 0, 8, ROWS);
}
