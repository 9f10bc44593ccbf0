#version 460
#include "prelude.glsl"

void main() {
    uint field = bitfieldExtract(i, n[i] % EITHER(30, 29), 4);  // shift-range
    y[i] = field;
}
