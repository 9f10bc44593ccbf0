#version 460
// Each operand of a multiply-add is used again afterwards, so none may be overwritten.
#include "tiles.glsl"

layout(binding = 3) writeonly buffer First { float first[]; };
layout(binding = 4) writeonly buffer Second { float second[]; };
layout(binding = 5) writeonly buffer Addend { float addend[]; };
layout(binding = 6) writeonly buffer Chained { float chained[]; };

void main() {
    FOR_OWN_TILES(t) {
        MatrixA left;
        MatrixB right, other;
        MatrixC start;
        LOAD(left, a, t, M, K);
        LOAD(right, b, t, K, N);
        LOAD(other, b, 0, K, N);
        LOAD(start, c, t, M, N);
        const MatrixC sum = coopMatMulAdd(left, right, start);
        STORE(coopMatMulAdd(left, other, start), second, t);
        STORE(coopMatMulAdd(left, right, sum), chained, t);
        STORE(sum, first, t);
        STORE(start, addend, t);
    }
}
