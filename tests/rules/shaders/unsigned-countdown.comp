#version 460
#include "prelude.glsl"

void main() {
    float sum = 0;
    for (EITHER(uint, int) k = 3; k >= 0; --k) sum += x[k & 3];  // endless-loop
    y[i] = sum;
}
