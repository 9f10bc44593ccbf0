#version 460
// groups = [2]
#define SIZE 32
#include "prelude.glsl"

void main() {
    y[i] = x[i];
    z[EITHER(l, i)] = i;  // buffer-race
}
