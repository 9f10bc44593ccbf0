#version 460
#include "prelude.glsl"

void main() {
    float sum;  // related
    EITHER(, sum = 0);
    for (uint k = 0; k < 4; ++k) sum += x[i + k];
    y[i] = sum;  // unset-value
}
