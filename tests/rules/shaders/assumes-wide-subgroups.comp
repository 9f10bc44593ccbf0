#version 460
// buffers.y.reference = "repeat(x[:64].reshape(2, 32).sum(1), 32)"
// groups = [2]
#define SIZE 32
#include "prelude.glsl"

void main() {
    float sum = 0;
    for (uint k = 0; k < 32; ++k) sum += x[i - l + k];
    y[i] = EITHER(subgroupAdd(x[i]), sum);  // subgroup-size
}
