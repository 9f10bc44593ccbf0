// The three buffers of a GEMM. The host defines ELEMENT and ACCUMULATOR, their stored types,
// and SUM, the 32-bit type in which an ordinary shader adds.
#include "gemm/parameters.glsl"

#ifdef QUANTIZED
#include "decode/by_hand.glsl"
#define a_element(row, column) SUM(decode_by_hand(row, column))
#else
layout(binding = 0) readonly buffer BufferA { ELEMENT a[]; };
#define a_element(row, column) SUM(a[p.a_offset + (row) * p.a_pitch + (column)])
#endif

layout(binding = 1) readonly buffer BufferB { ELEMENT b[]; };
#define b_element(row, column) SUM(b[p.b_offset + (row) * p.b_pitch + (column)])

layout(binding = 2) buffer BufferC { ACCUMULATOR c[]; };
#define c_index(row, column) (p.c_offset + (row) * p.c_pitch + (column))

// Partial tiles: zero stands in for what lies beyond an edge.
SUM a_or_zero(uint row, uint column) {
    return row < p.m && column < p.k ? a_element(row, column) : SUM(0);
}

SUM b_or_zero(uint row, uint column) {
    return row < p.k && column < p.n ? b_element(row, column) : SUM(0);
}
