#version 460
// The subgroups of a workgroup take different branches, and loop for different counts.
#include "tiles.glsl"

layout(binding = 3) writeonly buffer Result { float result[]; };
#ifdef STAGED
shared float stage[COUNT * M * N];
#endif

void main() {
    FOR_OWN_TILES(t) {
        MatrixA left;
        MatrixB right;
        MatrixC sum;
        LOAD(left, a, t, M, K);
        LOAD(right, b, t, K, N);
        LOAD(sum, c, t, M, N);
        for (uint i = 0; i < t % 3; ++i) sum = coopMatMulAdd(left, right, sum);
        if (t % 2 == 0) {
            STORE(sum, result, t);
            continue;
        }
#ifdef STAGED
        STORE(sum, stage, t);
        subgroupBarrier();
        for (uint i = gl_SubgroupInvocationID; i < M * N; i += gl_SubgroupSize)
            result[t * M * N + i] = -stage[t * M * N + i];
#else
        STORE(-sum, result, t);
#endif
    }
}
