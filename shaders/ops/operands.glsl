// Matrices of ROWS x COLUMNS, one below the other, and what becomes of each. The host defines
// ELEMENT and RESULT, their types, and one of REDUCE, PER_ELEMENT, CONVERT and TRANSPOSE.
#include "common/types.glsl"

layout(push_constant) uniform Push {
    uint rows, columns, result_rows, result_columns;
    uint in_offset, in_pitch, out_offset, out_pitch;
    uint scalar;
} p;

layout(binding = 0) readonly buffer First { ELEMENT first[]; };
layout(binding = 1) readonly buffer Second { ELEMENT second[]; };
layout(binding = 2) buffer Result { RESULT result[]; };

#define in_start (p.in_offset + gl_WorkGroupID.z * p.rows * p.in_pitch)
#define out_start (p.out_offset + gl_WorkGroupID.z * p.result_rows * p.out_pitch)

#ifdef REDUCE
#define sum(x, y) ((x) + (y))
ELEMENT combine(const in ELEMENT x, const in ELEMENT y) { return COMBINE(x, y); }
#endif

#ifdef PER_ELEMENT
// No two of its arguments can change places unnoticed.
ELEMENT mixed(const in uint row, const in uint column, const in ELEMENT x, const in ELEMENT y,
              const in uint scalar) {
    return ELEMENT(3 * int(x) - int(y) + int(scalar * row) - int(column));
}
#endif
