#version 460
// VK_NV_cooperative_matrix2's operations on one matrix, between a KHR load and a KHR store.
// Sizes are literals, since the compiler and the validator check those of the two types.
#include "common/operations.glsl"
#include "ops/operands.glsl"
#include "common/matrices.glsl"

#define Before coopmat<ELEMENT, SCOPE, ROWS, COLUMNS, SOURCE_USE>
#define After coopmat<RESULT, SCOPE, RESULT_ROWS, RESULT_COLUMNS, USE>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor

void main() {
    Before x, y;
    After z;
    coopMatLoad(x, first, in_start, p.in_pitch, ROW_MAJOR);
#if defined(REDUCE)
    coopMatReduceNV(z, x, REDUCE, combine);
#elif defined(PER_ELEMENT)
    coopMatLoad(y, second, in_start, p.in_pitch, ROW_MAJOR);
    coopMatPerElementNV(z, x, mixed, y, p.scalar);
#elif defined(TRANSPOSE)
    coopMatTransposeNV(z, x);
#else
    z = After(x);
#endif
    coopMatStore(z, result, out_start, p.out_pitch, ROW_MAJOR);
}
