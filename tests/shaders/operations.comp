#version 460
// Each further operation on a 32x32 matrix, with its result in a buffer of its own.
#include "prelude.glsl"
#extension GL_EXT_bfloat16 : require

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { float x[]; };
layout(binding = 1) buffer Reduced { float reduced[]; };
layout(binding = 2) buffer Pooled { float pooled[]; };
layout(binding = 3) buffer Transposed { float16_t transposed[]; };
layout(binding = 4) buffer Staged { float16_t staged[]; };
layout(binding = 5) buffer Rounded { float rounded[]; };
layout(binding = 6) buffer Product { int product[]; };

shared uvec4 stage[32][4];

#define Whole Matrix(float, 32, 32, Accumulator)
float sum(const in float a, const in float b) { return a + b; }
float larger(const in float a, const in float b) { return max(a, b); }

void main() {
    Whole given, parts[2];
    coopMatLoad(given, x, 0, 32, ROW_MAJOR);
    coopMatReduceNV(parts[0], given, gl_CooperativeMatrixReduceColumnNV, sum);
    coopMatReduceNV(parts[1], given, gl_CooperativeMatrixReduceRowAndColumnNV, sum);
    for (int i = 0; i < given.length(); ++i) parts[1][i] = -2 * parts[1][i];
    coopMatStore(parts[0] - parts[1], reduced, 0, 32, ROW_MAJOR);

    Matrix(float, 16, 16, Accumulator) small;
    coopMatReduceNV(small, given, gl_CooperativeMatrixReduce2x2NV, larger);
    coopMatStore(small, pooled, 0, 16, ROW_MAJOR);

    Matrix(float16_t, 32, 32, Accumulator) halves = Matrix(float16_t, 32, 32, Accumulator)(given);
    Matrix(float16_t, 32, 32, B) turned;
    coopMatTransposeNV(turned, halves);
    coopMatStore(turned, transposed, 0, 32, ROW_MAJOR);

    coopMatStore(halves, stage[0], 0, 4, COLUMN_MAJOR);
    barrier();
    coopMatLoad(halves, stage[0], 0, 4, ROW_MAJOR);
    coopMatStore(halves, staged, 0, 32, ROW_MAJOR);

    coopMatStore(coopMatMulAdd(Matrix(bfloat16_t, 32, 32, A)(given * 67.0),
                               Matrix(bfloat16_t, 32, 32, B)(1.5), given),
                 rounded, 0, 32, ROW_MAJOR);
    coopMatStore(coopMatMulAdd(Matrix(int8_t, 32, 32, A)(given), Matrix(int8_t, 32, 32, B)(given),
                               Matrix(int, 32, 32, Accumulator)(-3)),
                 product, 0, 32, ROW_MAJOR);
}
