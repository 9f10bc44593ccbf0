#version 460
// -D NAME selects a mistake, and the comment NAME marks the line that is to be blamed for it.
// With -D HIDDEN, the numbers depend on a push constant of 0, so that only the sanitizer knows them.
#include "prelude.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 7) const uint TILE = 16;
layout(binding = 0) readonly buffer Source { float16_t source[]; };
layout(binding = 1) buffer Target { float16_t target[]; };
layout(push_constant) uniform Push { uint zero; } p;
layout(buffer_reference, buffer_reference_align = 2) readonly buffer Block { float16_t values[4]; };

#ifdef HIDDEN
#define N(value) (uint(value) ^ p.zero)
#else
#define N(value) uint(value)
#endif

float16_t helper(const in float16_t value) {
#ifdef SUBGROUP_IN_CALLBACK
    return float16_t(subgroupMax(float(value)));  // SUBGROUP_IN_CALLBACK
#elif defined(BARRIER_IN_CALLBACK)
    barrier();  // BARRIER_IN_CALLBACK
#endif
    return value;
}

float16_t decode(const in Block block, const in uint coords[2], const in uint within[2]) {
    return helper(block.values[within[1]]);
}

struct Tensor {
    uint rows, columns;
};

tensorLayoutNV<2> blocked(Tensor tensor) {
    tensorLayoutNV<2> made = createTensorLayoutNV(2);
#if defined(ZERO_BLOCK)
    made = setTensorLayoutBlockSizeNV(made, N(TILE / 32), 4);  // ZERO_BLOCK
#elif !defined(LATE_BLOCK)
    made = setTensorLayoutBlockSizeNV(made, 1, N(4));
#endif
    made = setTensorLayoutDimensionNV(made, tensor.rows, tensor.columns);
#ifdef LATE_BLOCK
    made = setTensorLayoutBlockSizeNV(made, 1, N(4));  // LATE_BLOCK
#elif defined(OVERLAP)
    made = setTensorLayoutStrideNV(made, N(15), 1);  // OVERLAP
#endif
    return made;
}

void cut(inout tensorLayoutNV<2> tensor, uint column) {
#ifdef ZERO_SPAN
    tensor = sliceTensorLayoutNV(tensor, 0, 16, column, N(TILE - 16));  // ZERO_SPAN
#elif defined(NEGATIVE_OFFSET)
    tensor = sliceTensorLayoutNV(tensor, N(-1), 16, column, 16);  // NEGATIVE_OFFSET
#else
    tensor = sliceTensorLayoutNV(tensor, 0, 16, column, 16);  // ONE_TILE_TOO_MANY
#endif
}

void main() {
    Matrix(float16_t, 16, 16, Accumulator) tile, sum = Matrix(float16_t, 16, 16, Accumulator)(0);
#ifdef ONE_TILE_TOO_MANY
    for (uint column = 0; column <= N(64); column += 16) {
#else
    for (uint column = 0; column < N(64); column += 16) {
#endif
        tensorLayoutNV<2> tensor = blocked(Tensor(16, 64));
        cut(tensor, column);
#ifdef MISALIGNED_BASE
        coopMatLoadTensorNV(tile, source, N(4), tensor, decode);  // MISALIGNED_BASE
#elif defined(ZERO_VIEW)
        tensorViewNV<2, true, 0, 1> view = createTensorViewNV(2, true, 0, 1);
        view = setTensorViewDimensionsNV(view, 16, N(0));  // ZERO_VIEW
        coopMatLoadTensorNV(tile, source, 0, tensor, view, decode);
#else
        coopMatLoadTensorNV(tile, source, 0, tensor, decode);
#endif
        sum += tile;
    }

    tensorLayoutNV<2, CLAMPED> tensor = createTensorLayoutNV(2, CLAMPED);
#ifdef BLOCKED_STORE
    tensor = setTensorLayoutBlockSizeNV(tensor, 1, N(2));  // BLOCKED_STORE
#endif
    tensor = setTensorLayoutDimensionNV(tensor, 16, 16);
#ifdef SHORT_SPAN
    tensor = sliceTensorLayoutNV(tensor, 0, N(10), 0, 16);  // SHORT_SPAN
#endif
#ifdef KHR_STRIDE
    coopMatStore(sum, target, 0, N(20), ROW_MAJOR);  // KHR_STRIDE
#elif defined(KHR_ZERO_STRIDE)
    coopMatStore(sum, target, 0, N(0), ROW_MAJOR);  // KHR_ZERO_STRIDE
#elif defined(KHR_BASE)
    coopMatStore(sum, target, N(2), 16, COLUMN_MAJOR);  // KHR_BASE
#elif defined(PAST_THE_BUFFER)
    coopMatStoreTensorNV(sum, target, N(8), tensor);  // PAST_THE_BUFFER
#elif defined(PLAIN_INDEX)
    target[gl_LocalInvocationIndex * 5] = sum[0];  // PLAIN_INDEX
#else
    coopMatStoreTensorNV(sum, target, 0, tensor);
#endif
}
