#version 460
#include "prelude.glsl"

void main() {
    float term;  // related
    if (l != EITHER(7, 64)) term = x[i];
    float sum = subgroupAdd(term);
    y[i] = subgroupElect() ? sum * 0 : 0;  // unset-value
}
