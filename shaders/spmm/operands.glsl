// C (m x n) = A (m x k, sparse) * B (k x n). A is a list of entries in three arrays, whose indices
// are read as INDEX_BITS wide. Strides lead to the next row and to the next column.
#include "common/types.glsl"

layout(push_constant) uniform Push {
    uint m, n, k, entries;
    uint b_offset, b_down, b_across;
    uint c_offset, c_down, c_across;
} p;

#if INDEX_BITS == 16
#define Index uint16_t
#elif INDEX_BITS == 32
#define Index uint
#elif INDEX_BITS == 64
#define Index uint64_t
#endif

#ifdef Index
#define narrowed(index) uint(index)
#else
#define Index uvec4
#define narrowed(index) (index).x
#endif

layout(binding = 0) readonly buffer Rows { Index rows[]; };
layout(binding = 1) readonly buffer Columns { Index columns[]; };
layout(binding = 2) readonly buffer Values { ELEMENT values[]; };
layout(binding = 3) readonly buffer BufferB { ELEMENT b[]; };
layout(binding = 4) buffer BufferC { float c[]; };

#define row_of(entry) narrowed(rows[entry])
#define column_of(entry) narrowed(columns[entry])
#define c_at(row, column) c[p.c_offset + (row) * p.c_down + (column) * p.c_across]

// Indices of the wrong width can be anything, and must not lead out of a buffer.
bool is_inside(uint entry) { return row_of(entry) < p.m && column_of(entry) < p.k; }

float term(uint entry, uint column) {
    return float(values[entry]) * float(b[p.b_offset + column_of(entry) * p.b_down + column * p.b_across]);
}
