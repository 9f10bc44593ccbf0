#version 460
// Correct. Copies a tile of a matrix that is stored in blocks of 32, and leaves the strides to the
// layout. Where k is no multiple of 32, NVIDIA 580 counts one block too few in each row.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Blocks { uint blocks[]; };
layout(binding = 1) writeonly buffer Result { float16_t result[]; };
layout(push_constant) uniform Sizes { uint m, k; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Block { float16_t values[32]; };

float16_t decode(const in Block block, const in uint which[2], const in uint within[2]) {
    return block.values[within[1]];
}

void main() {
    uint row = gl_WorkGroupID.x * 32;
    tensorLayoutNV<2> source = createTensorLayoutNV(2);
    source = setTensorLayoutBlockSizeNV(source, 1, 32);
    source = setTensorLayoutDimensionNV(source, m, k);
    coopmat<float16_t, gl_ScopeWorkgroup, 32, 64, gl_MatrixUseA> tile;
    coopMatLoadTensorNV(tile, blocks, 0, sliceTensorLayoutNV(source, row, 32, 0, 64), decode);
    coopMatStore(tile, result, row * 64, 64, gl_CooperativeMatrixLayoutRowMajor);
}
