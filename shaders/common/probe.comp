#version 460
// Compiles only with a glslang that knows tensor layouts (15.1 or later).
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require

void main() {
    tensorLayoutNV<2> tensor = createTensorLayoutNV(2);
}
