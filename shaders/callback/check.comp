#version 450
// Wraps an author's decode callback. Every name here starts with cc_, so that none meets theirs.
// A workgroup covers 32 rows by 512 columns: enough to pay for a shared lookup table, and few
// enough loop iterations for lavapipe.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#ifdef CC_HARDWARE
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix2 : require
#pragma use_vulkan_memory_model
#endif
#ifdef CC_SCALAR  // the function is its vector form
#extension GL_NV_cooperative_matrix_decode_vector : require
#define CC_FUNCTIONS CC_SCALAR, CC_FUNCTION
#else
#define CC_FUNCTIONS CC_FUNCTION
#endif

layout(local_size_x_id = 0) in;

layout(push_constant) uniform cc_Push {
    uint cc_m, cc_k;
    uint cc_first, cc_row_step, cc_block_step;  // in blocks
    uint cc_result_first, cc_result_pitch;
    uint cc_pinned, cc_pinned_row, cc_pinned_block;  // tell every block that it lies there
    uint cc_address_low, cc_address_high;
};

// A code base may expect declarations, a call at the start, and one before each column of blocks.
CC_DECLARE

#include "cc_callback"

#ifndef CC_FUNCTION
void main() {}
#else

#define CC_TILE 32
#define CC_CHUNK 512
#ifdef CC_K_MAJOR
#define CC_AXES(along_m, along_k) along_k, along_m
#else
#define CC_AXES(along_m, along_k) along_m, along_k
#endif

#ifndef CC_RESULT_BINDING
#define CC_RESULT_BINDING 1
#endif
layout(binding = CC_RESULT_BINDING) buffer cc_Result { CC_ELEMENT cc_result[]; };
#ifdef CC_BY_VALUE
layout(binding = 0, std430) readonly buffer cc_Blocks { CC_POINTER cc_blocks[]; };
#endif

#ifdef CC_HARDWARE
layout(binding = 0) readonly buffer cc_Blocks { uint cc_words[]; };

void cc_tile(uint cc_top, uint cc_left) {
    tensorLayoutNV<2> cc_layout = createTensorLayoutNV(2);
    cc_layout = setTensorLayoutBlockSizeNV(cc_layout, CC_AXES(1, CC_VALUES));
    cc_layout = setTensorLayoutDimensionNV(cc_layout, CC_AXES(cc_m, cc_k));
    cc_layout = setTensorLayoutStrideNV(cc_layout, CC_AXES(cc_row_step, cc_block_step));
    const uint cc_corner[2] = {CC_AXES(cc_top, cc_left)};
    cc_layout = sliceTensorLayoutNV(cc_layout, cc_corner[0], CC_TILE, cc_corner[1], CC_TILE);

    coopmat<CC_ELEMENT, gl_ScopeWorkgroup, CC_TILE, CC_TILE, CC_USE> cc_matrix;
    const uint cc_word = cc_first * CC_BYTES / 4;
#ifdef CC_K_MAJOR
    coopMatLoadTensorNV(cc_matrix, cc_words, cc_word, cc_layout, createTensorViewNV(2, false, 1, 0),
                        CC_FUNCTIONS);
#else
    coopMatLoadTensorNV(cc_matrix, cc_words, cc_word, cc_layout, CC_FUNCTIONS);
#endif
    coopMatStore(cc_matrix, cc_result, cc_result_first + cc_top * cc_result_pitch + cc_left,
                 cc_result_pitch, gl_CooperativeMatrixLayoutRowMajor);
}
#else
void cc_tile(uint cc_top, uint cc_left) {
    for (uint cc_i = gl_LocalInvocationIndex * CC_LANES; cc_i < CC_TILE * CC_TILE;
         cc_i += gl_WorkGroupSize.x * CC_LANES) {
        const uint cc_row = cc_top + cc_i / CC_TILE, cc_column = cc_left + cc_i % CC_TILE;
        if (cc_column >= cc_k) continue;
        const uvec2 cc_at = uvec2(cc_row, cc_column / CC_VALUES);
        const uvec2 cc_told = cc_pinned != 0 ? uvec2(cc_pinned_row, cc_pinned_block) : cc_at;
        const uint cc_block_coords[2] = {CC_AXES(cc_told.x, cc_told.y)};
        const uint cc_coord_in_block[2] = {CC_AXES(0, cc_column % CC_VALUES)};

        const uint cc_number = cc_first + cc_at.x * cc_row_step + cc_at.y * cc_block_step;
#if defined(CC_POINTER) && !defined(CC_BY_VALUE)
        uint cc_carry;
        const uint cc_low = uaddCarry(cc_address_low, cc_number * CC_BYTES, cc_carry);
        CC_POINTER cc_block = CC_POINTER(uvec2(cc_low, cc_address_high + cc_carry));
#endif

#ifdef CC_CALL  // a plain function, in terms of cc_block or cc_number, and cc_index
        const uint cc_index = cc_column % CC_VALUES;
        const CC_RETURN cc_value = CC_CALL;
#else
        const CC_RETURN cc_value = CC_FUNCTION(cc_block, cc_block_coords, cc_coord_in_block);
#endif
        const uint cc_place = cc_result_first + cc_row * cc_result_pitch + cc_column;
#if CC_LANES == 1
        cc_result[cc_place] = cc_value;
#else
        for (uint cc_j = 0; cc_j < CC_LANES; ++cc_j) cc_result[cc_place + cc_j] = cc_value[cc_j];
#endif
    }
}
#endif

void main() {
    CC_START
    const uint cc_top = gl_WorkGroupID.y * CC_TILE, cc_start = gl_WorkGroupID.x * CC_CHUNK;
    for (uint cc_left = cc_start; cc_left < min(cc_k, cc_start + CC_CHUNK); cc_left += CC_TILE) {
        if (cc_left % CC_VALUES == 0) { CC_BEFORE_BLOCKS }
        cc_tile(cc_top, cc_left);
    }
}
#endif
