#version 460
#include "prelude.glsl"

void main() {
    uint mask = (1u << (l % EITHER(33, 32))) - 1;  // shift-range
    y[i] = bitCount(mask);
}
