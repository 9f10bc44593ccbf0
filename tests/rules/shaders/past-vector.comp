#version 460
#include "prelude.glsl"

void main() {
    vec3 parts = vec3(x[i]);
    y[i] = parts[l % EITHER(4, 3)];  // out-of-bounds
}
