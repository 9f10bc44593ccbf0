#version 460
// coopMatPerElementNV. The hook finds further operands by the place `i` in the arrays.
#include "twin/team.glsl"

uint hook_apply(const in uint i, const in uint row, const in uint column, const in uint bits) {
    return bits;
}

uint[LENGTH(M * N)] per_element(const in uint given[LENGTH(M * N)]) {
    uint result[LENGTH(M * N)] = given;
    EACH(i, LENGTH(M * N)) {
        const uint element = element_of(i, M * N, USE);
        result[i] = hook_apply(i, element / N, element % N, result[i]);
    }
    return result;
}

void main() {
    uint given[LENGTH(M * N)];
    per_element(given);
}
