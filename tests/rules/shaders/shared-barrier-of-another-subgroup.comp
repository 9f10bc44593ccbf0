#version 460
// subgroup_size = 32
#include "prelude.glsl"

shared float s[64];
void main() {
    s[l] = x[i];  // related
    if (EITHER(gl_SubgroupID == 0, true)) subgroupBarrier();
    y[i] = s[l ^ 1];  // shared-race
}
