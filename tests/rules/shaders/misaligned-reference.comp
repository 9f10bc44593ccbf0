#version 460
#include "prelude.glsl"

layout(buffer_reference, buffer_reference_align = 16) buffer Four { vec4 values; };
void main() {
    y[i] = dot(Four(z_address + EITHER(4, 16) * i).values, vec4(1));  // misaligned
}
