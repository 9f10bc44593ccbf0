#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_clustered : require
// Correct. Each instruction that the faulty driver can change occurs once, on the line that names it.

layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer N { int n[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(binding = 3) writeonly buffer Z { int z[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;

    float whole = float(n[i]);  // OpConvertSToF
    float sum = x[i] + whole;  // OpFAdd
    float scaled = sum * 0.375;  // OpFMul
    float below = floor(scaled);  // Floor
    float most = max(below, -9.0);  // FMax
    float part = most / 8.0;  // OpFDiv
    y[i] = exp(part);  // Exp

    int spread = n[i] * 40503;  // OpIMul
    int third = spread / 3;  // OpSDiv
    int shifted = third >> 4;  // OpShiftRightArithmetic
    int least = min(shifted, 20000);  // SMin
    int mixed = least ^ 21;  // OpBitwiseXor
    bool is_low = mixed < 100;  // OpSLessThan
    int chosen = is_low ? mixed : mixed - 50;  // OpISub
    z[i] = subgroupClusteredMax(chosen, 2);  // OpGroupNonUniformSMax
}
