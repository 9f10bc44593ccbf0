#version 460
#include "prelude.glsl"

void main() {
    uint whole = uint(n[i] - EITHER(2.0, 0.0));  // conversion-range
    y[i] = whole;
}
