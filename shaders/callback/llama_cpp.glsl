// What llama.cpp's dequant_funcs.glsl expects of the shader that includes it, and how the results
// of its functions make up a block's values.
#include "types.glsl"

layout(binding = 0) readonly buffer cc_Whole { A_TYPE data_a[]; };
#ifdef A_TYPE_PACKED16
layout(binding = 0) readonly buffer cc_By16 { A_TYPE_PACKED16 data_a_packed16[]; };
#endif
#ifdef A_TYPE_PACKED32
layout(binding = 0) readonly buffer cc_By32 { A_TYPE_PACKED32 data_a_packed32[]; };
#endif
#ifdef A_TYPE_PACKED64
layout(binding = 0) readonly buffer cc_By64 { A_TYPE_PACKED64 data_a_packed64[]; };
#endif

#include "cc_author"

#ifdef CC_FUNCTION
float cc_one_value(uint cc_number, uint cc_index, uint cc_lanes) {
    // Of the block's number, some goes into the offset, so that both are seen to count.
    const uint cc_low = cc_number % 3, cc_offset = cc_number - cc_low;
#if QUANT_K == 1
    const uint cc_lane = cc_index % cc_lanes;
    return CC_FUNCTION(cc_low * CC_VALUES + cc_index - cc_lane, 0, cc_offset * CC_VALUES)[cc_lane];
#else
    // With QUANT_R = 2, the lanes come from the block's two halves in turn.
    const uint cc_part = QUANT_K / QUANT_R, cc_in_part = cc_index % cc_part;
    const uint cc_step = cc_in_part % (cc_lanes / QUANT_R);
    const uint cc_lane = cc_step * QUANT_R + cc_index / cc_part;
    const vec2 cc_scale = get_dm(cc_low, cc_offset);
    return CC_FUNCTION(cc_low, cc_in_part - cc_step, cc_offset)[cc_lane] * cc_scale.x + cc_scale.y;
#endif
}
#endif
