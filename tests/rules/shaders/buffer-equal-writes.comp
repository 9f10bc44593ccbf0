#version 460
// groups = [2]
#define SIZE 32
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    if (EITHER(l, i) == 0) z[0] = 1;  // equal-value-race
}
