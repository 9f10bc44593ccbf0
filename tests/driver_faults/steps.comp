#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// Correct. A comment names each line that a test has the faulty driver change.

layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) writeonly buffer Z { float z[]; };
shared float16_t staged[64];

float halved(float value, uint pass) {
    return pass == 2 ? value * 0.5 : value;  // late
}

void main() {
    uint me = gl_LocalInvocationIndex, first = 64 * gl_WorkGroupID.x;
    float total = 0;
    for (uint pass = 0; pass < 8; pass++) {
        float value = x[first + 8 * pass + me];
        if (value > 0)  // branch
            total += halved(value, pass);
        staged[8 * pass + me] = float16_t(value);  // shared
    }
    y[8 * gl_WorkGroupID.x + me] = total;  // output
    barrier();

    coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB> b;
    coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> c, d;
    coopMatLoad(a, staged, 0, 8, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, staged, 0, 8, gl_CooperativeMatrixLayoutColumnMajor);
    coopMatLoad(c, x, first, 8, gl_CooperativeMatrixLayoutRowMajor);
    d = coopMatMulAdd(a, b, c);
    d = d + c;  // matrix
    coopMatStore(d, z, first, 8, gl_CooperativeMatrixLayoutRowMajor);
}
