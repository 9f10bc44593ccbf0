#version 460
#include "prelude.glsl"

void main() {
    vec4 parts;  // related
    parts.xyz = vec3(x[i]);
    vec4 doubled = 2 * parts;
    y[i] = EITHER(doubled.w, doubled.z);  // unset-value
}
