#version 460
#include "prelude.glsl"

void main() {
    int quotient = 100 / (n[i] + EITHER(0, 1));  // division-by-zero
    y[i] = quotient;
}
