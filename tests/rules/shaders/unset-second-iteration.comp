#version 460
#include "prelude.glsl"

void main() {
    float sum = 0;
    for (uint k = 0; k < 2; ++k) {
        float term;
        if (k == 1 || EITHER(false, true)) term = x[k];
        sum += term;
    }
    y[i] = sum;  // unset-value
}
