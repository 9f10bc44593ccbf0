#version 460
// Stands for the library of the report: a correct GEMM whose operands are all column-major.
#extension GL_EXT_shader_16bit_storage : require

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Push { uint m, n, k, a_start, lda, b_start, ldb, c_start, ldc; };

void main() {
    const uint row = gl_GlobalInvocationID.x, column = gl_GlobalInvocationID.y;
    if (row >= m || column >= n) return;

    float sum = 0;
    for (uint i = 0; i < k; ++i)
        sum += float(a[a_start + row + i * lda]) * float(b[b_start + i + column * ldb]);
    c[c_start + row + column * ldc] = float16_t(sum);
}
