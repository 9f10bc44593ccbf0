// The three buffers of a GEMM. The host defines ELEMENT and ACCUMULATOR, their stored types,
// and SUM, the 32-bit type in which an ordinary shader adds.
#include "gemm/parameters.glsl"
#include "gemm/storage.glsl"

#ifndef B_ELEMENT
#define B_ELEMENT ELEMENT
#endif

#ifdef RAW_OPERANDS
// An index counts units of A_UNIT bytes: whole elements, or 1 where the pitch is in odd bytes.
#include "common/widen.glsl"
layout(binding = 0) readonly buffer BufferA { uint8_t a[]; };
layout(binding = 1) readonly buffer BufferB { uint8_t b[]; };
SUM a_value(uint at) { return A_WIDEN(bytes_at(a, at * A_UNIT, ELEMENT_BYTES)); }
SUM b_value(uint at) { return B_WIDEN(bytes_at(b, at * B_UNIT, ELEMENT_BYTES)); }
#define a_element(row, column) a_value(a_index(row, column))
#define b_element(row, column) b_value(b_index(row, column))
#else
#ifdef QUANTIZED
#include "decode/by_hand.glsl"
#define a_element(row, column) SUM(decode_by_hand(row, column))
#else
layout(binding = 0) readonly buffer BufferA { ELEMENT a[]; };
#define a_element(row, column) SUM(a[a_index(row, column)])
#endif
layout(binding = 1) readonly buffer BufferB { B_ELEMENT b[]; };
#define b_element(row, column) SUM(b[b_index(row, column)])
#endif

layout(binding = 2) buffer BufferC { ACCUMULATOR c[]; };

// Partial tiles: zero stands in for what lies beyond an edge.
SUM a_or_zero(uint row, uint column) {
    return row < p.m && column < p.k ? a_element(row, column) : SUM(0);
}

SUM b_or_zero(uint row, uint column) {
    return row < p.k && column < p.n ? b_element(row, column) : SUM(0);
}

SUM c_or_zero(uint row, uint column) {
    return row < p.m && column < p.n ? SUM(c[c_index(row, column)]) : SUM(0);
}

#include "gemm/arithmetic.glsl"
