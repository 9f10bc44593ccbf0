#version 460
// c += a @ b, written for subgroups of 32: each has one tile, and the spare ones leave early.
// Its operands come through buffer references, and its sizes in a uniform buffer.
#define SCOPE gl_ScopeSubgroup
#include "prelude.glsl"

layout(local_size_x = 128) in;
layout(buffer_reference, buffer_reference_align = 16) readonly buffer Operand { float16_t values[]; };
layout(push_constant) uniform Push { Operand a; uint k; Operand b; } p;
layout(binding = 1) uniform Sizes { uint m, n; };
layout(binding = 4) buffer Sum { vec4 c[]; };

void main() {
    const uint tile = gl_WorkGroupID.x * 4 + gl_SubgroupID;
    const uint row = tile / (n / 16) * 16, column = tile % (n / 16) * 16;
    if (row >= m) return;
    Matrix(float, 16, 16, Accumulator) sum;
    coopMatLoad(sum, c, (row * n + column) / 4, n / 4, ROW_MAJOR);
    for (uint k = 0; k < p.k; k += 16) {
        Matrix(float16_t, 16, 16, A) left;
        Matrix(float16_t, 16, 16, B) right;
        coopMatLoad(left, p.a.values, row * p.k + k, p.k, ROW_MAJOR);
        coopMatLoad(right, p.b.values, column * p.k + k, p.k, COLUMN_MAJOR);
        sum = coopMatMulAdd(left, right, sum);
    }
#ifdef SHUFFLE
    sum[0] += subgroupAdd(0.0);
#endif
    coopMatStore(sum, c, (row * n + column) / 4, n / 4, ROW_MAJOR);
}
