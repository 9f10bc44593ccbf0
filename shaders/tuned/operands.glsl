// C (m x n) = A (m x k) * B (k x n), in whole tiles. A and C are row-major and B is column-major, so
// both operands have K contiguous. A is f16 or, with QUANTIZED, Q4_K; B is f16; C is f32.
#extension GL_EXT_control_flow_attributes : require
#include "common/types.glsl"

layout(local_size_x = INVOCATIONS) in;

// Offsets and pitches count chunks of 16 bytes, which proves every alignment to the compiler.
struct Parameters {
    uint m, n, k;
    uint a_offset, a_pitch;
    uint b_offset, b_pitch;
    uint c_offset, c_pitch;
};

layout(push_constant) uniform Push { Parameters pushed; };

#ifdef CONSTANT_PARAMETERS
const Parameters p = CONSTANT_PARAMETERS;
#else
#define p pushed
#endif

// `readonly` lets a compiler start loads early, across barriers.
layout(binding = 0) readonly buffer BufferA { uvec4 a[]; };
layout(binding = 1) readonly buffer BufferB { uvec4 b[]; };
layout(binding = 2) writeonly buffer BufferC { float c[]; };

#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); ++i)

// Positions are (row, column).
uvec2 tile_corner() { return gl_WorkGroupID.yx * uvec2(TILE_M, TILE_N); }

uint c_index(uvec2 at) { return 4 * (p.c_offset + at.x * p.c_pitch) + at.y; }

// Fetching runs ahead of the sums. At the end it fetches the last piece again, to spare a branch.
uint within_k(uint k0, uint width) { return min(k0, p.k - width); }
