#version 460
// subgroup_size = 32
#extension GL_KHR_shader_subgroup_ballot : require
#include "prelude.glsl"

void main() {
    y[i] = subgroupBroadcast(x[i], EITHER(l % 2, zero));  // nonuniform-operand
}
