#version 460
// softmax(q @ keys.T * scale) @ values for up to KEYS keys, with one workgroup to ROWS queries.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#include "common/types.glsl"

layout(local_size_x = 128) in;
layout(constant_id = 3) const uint HEAD = 16;
layout(binding = 0) readonly buffer Queries { float16_t q[]; };
layout(binding = 1) readonly buffer Keys { float16_t keys[]; };
layout(binding = 2) readonly buffer Values { float16_t values[]; };
layout(binding = 3) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Sizes { uint queries, count; float scale; } p;

const uint ROWS = 32, KEYS = 32;
#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define Layout tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>

Layout rows_of(uint count, uint first, uint span) {
    Layout whole = createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
    return sliceTensorLayoutNV(setTensorLayoutDimensionNV(whole, count, HEAD), first, span, 0, HEAD);
}

float larger(const in float x, const in float y) { return max(x, y); }
float sum(const in float x, const in float y) { return x + y; }
float masked(const in uint row, const in uint key, const in float score, const in uint count) {
    return key < count ? score : -1e30;
}
float weight(const in uint row, const in uint key, const in float score, const in float most) {
    return exp(score - most);
}

void main() {
    const uint first = gl_WorkGroupID.x * ROWS;
    Matrix(float16_t, ROWS, HEAD, A) query;
    Matrix(float16_t, HEAD, KEYS, B) key;
    Matrix(float16_t, KEYS, HEAD, B) value;
    coopMatLoadTensorNV(query, q, 0, rows_of(p.queries, first, ROWS));
    coopMatLoadTensorNV(key, keys, 0, rows_of(p.count, 0, KEYS), createTensorViewNV(2, false, 1, 0));
    coopMatLoadTensorNV(value, values, 0, rows_of(p.count, 0, KEYS));

    Matrix(float, ROWS, KEYS, Accumulator) scores = Matrix(float, ROWS, KEYS, Accumulator)(0), most;
    scores = coopMatMulAdd(query, key, scores) * p.scale;
    coopMatPerElementNV(scores, scores, masked, p.count);
    coopMatReduceNV(most, scores, gl_CooperativeMatrixReduceRowNV, larger);
    coopMatPerElementNV(scores, scores, weight, most);

    Matrix(float, ROWS, HEAD, Accumulator) mixed = Matrix(float, ROWS, HEAD, Accumulator)(0), total;
    coopMatReduceNV(total, scores, gl_CooperativeMatrixReduceRowNV, sum);
    mixed = coopMatMulAdd(Matrix(float16_t, ROWS, KEYS, A)(scores), value, mixed);
    coopMatStoreTensorNV(mixed / total, result, 0, rows_of(p.queries, first, ROWS));
}
