#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
// y = W x for each batch, with W in Q4_0. One workgroup for each row.
layout(local_size_x = 16) in;
struct Block { float16_t d; uint8_t qs[16]; };
layout(binding = 0) readonly buffer W { Block w[]; };
layout(binding = 1) readonly buffer X { float x[]; };
layout(binding = 2) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint m, blocks, pitch, x_stride; };
shared float partial[16];

void main() {
    const uint row = gl_WorkGroupID.x, batch = gl_WorkGroupID.y, me = gl_LocalInvocationID.x;
    const uint x_start = batch * x_stride;
    float sum = 0;
    for (uint i = 0; i < blocks; ++i) {
        const uint at = row * pitch + i;
        const uint both = uint(w[at].qs[me]);
        const float low = float(both & 15) - 8.0;
        const float high = float(both >> 4) - 8.0;
        const uint k = x_start + 32 * i + me;
        sum += float(w[at].d) * (low * x[k] + high * x[k + 16]);
    }
    partial[me] = sum;
    barrier();
    if (me != 0) return;
    float total = 0;
    for (uint i = 0; i < 16; ++i) total += partial[i];
    y[batch * m + row] = total;
}
