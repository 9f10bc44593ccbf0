#version 460
// Stands for the library of the report: a correct GEMM whose operands are all column-major.
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Push { uint m, n, k, a_start, lda, b_start, ldb, c_start, ldc; };

// Each invocation computes 4x4 elements, so m and n must be multiples of 4.
void main() {
    const uint row = 4 * gl_GlobalInvocationID.x, column = 4 * gl_GlobalInvocationID.y;
    if (row >= m || column >= n) return;

    mat4 sum = mat4(0);
    for (uint i = 0; i < k; ++i) {
        const uint x = a_start + row + i * lda, y = b_start + i + column * ldb;
        sum += outerProduct(
            vec4(float(a[x]), float(a[x + 1]), float(a[x + 2]), float(a[x + 3])),
            vec4(float(b[y]), float(b[y + ldb]), float(b[y + 2 * ldb]), float(b[y + 3 * ldb])));
    }
    for (uint i = 0; i < 16; ++i)
        c[c_start + row + i % 4 + (column + i / 4) * ldc] = float16_t(sum[i / 4][i % 4]);
}
