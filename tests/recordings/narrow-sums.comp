#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// A correct product with an f16 accumulator, whose rounding the specification leaves to the device.
layout(local_size_x = 32) in;
layout(push_constant) uniform Push { uint k; };
layout(binding = 0) buffer A { float16_t a[]; };
layout(binding = 1) buffer B { float16_t b[]; };
layout(binding = 2) buffer C { float16_t c[]; };
#define TILE(use) coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUse##use>
#define ROW_MAJOR gl_CooperativeMatrixLayoutRowMajor

void main() {
    TILE(Accumulator) sum = TILE(Accumulator)(0);
    for (uint k0 = 0; k0 < k; k0 += 16) {
        TILE(A) left;
        TILE(B) right;
        coopMatLoad(left, a, k0, k, ROW_MAJOR);
        coopMatLoad(right, b, 16 * k0, 16, ROW_MAJOR);
        sum = coopMatMulAdd(left, right, sum);
    }
    coopMatStore(sum, c, 0, 16, ROW_MAJOR);
}
