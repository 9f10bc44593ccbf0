#version 460
// An author's kernel that shares nothing with the built-in ones. The tests seed faults into it.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require

layout(local_size_x_id = 7, local_size_y = 4) in;
layout(binding = 0) buffer Out { WIDE c[]; };
layout(binding = 2) readonly buffer Left { NARROW a[]; };
layout(binding = 3) readonly buffer Right { NARROW b[]; };
layout(push_constant) uniform Push {
    uint M, N, K, lda, ldb, ldc, stride_a, stride_b, stride_c, a_start;
    WIDE alpha, beta;
};

void main() {
    const uint i = gl_GlobalInvocationID.y, j = gl_GlobalInvocationID.x, z = gl_WorkGroupID.z;
    if (i >= M || j >= N) return;
    WIDE sum = WIDE(0);
    for (uint t = 0; t < K; ++t) {
        const WIDE x = WIDE(a[a_start + z * stride_a + i * lda + t]);
        const WIDE y = WIDE(b[z * stride_b + t * ldb + j]);
        sum += x * y;
    }
    const uint at = z * stride_c + i * ldc + j;
    c[at] = alpha * sum + (beta == 0 ? WIDE(0) : beta * c[at]);
}
