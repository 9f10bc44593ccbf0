#version 460
#include "prelude.glsl"

void main() {
    float cube = pow(EITHER(, abs)(float(n[i]) - 8.5), float(n[3]));  // undefined-result
    y[i] = cube;  // related
}
