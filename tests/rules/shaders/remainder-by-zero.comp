#version 460
#include "prelude.glsl"

void main() {
    uint rest = i % (zero + EITHER(0, 3));  // division-by-zero
    y[i] = rest;
}
