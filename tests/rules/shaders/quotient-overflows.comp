#version 460
#include "prelude.glsl"

void main() {
    int quotient = (n[i] + int(0x80000000)) / (n[0] - EITHER(1, 2));  // division-by-zero
    y[i] = quotient >> 16;
}
