#version 460
#extension GL_NV_cooperative_matrix2 : require
#pragma use_vulkan_memory_model
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    tensorLayoutNV<2> tensor = setTensorLayoutDimensionNV(createTensorLayoutNV(2), 8, 8);
    tensor = sliceTensorLayoutNV(tensor, 0, EITHER(5, 8) + zero, 0, 8);  // overlapping-store
    coopMatStoreTensorNV(WideTile(1), z, 0, tensor);
}
