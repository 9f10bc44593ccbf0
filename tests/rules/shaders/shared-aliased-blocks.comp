#version 460
#extension GL_EXT_shared_memory_block : require
#include "prelude.glsl"

shared Narrow { float narrow[64]; };
shared Wide { vec4 wide[16]; };
void main() {
    narrow[l] = x[i];  // related
    EITHER(, barrier());
    y[i] = wide[l / 4].x;  // shared-race
}
