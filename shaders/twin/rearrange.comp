#version 460
// A change of use, a transpose, or a reduction. The source is M x N, and the result P x Q.
#include "twin/team.glsl"

uint hook_combine(const in uint x, const in uint y) { return x; }

uint fold(const in uint first, const in uint count, const in uint step) {
#ifdef OTHERWISE
    uint sum = twin_scratch.words[first + (count - 1) * step];
    EACH(i, count - 1) sum = hook_combine(sum, twin_scratch.words[first + (count - 2 - i) * step]);
#else
    uint sum = twin_scratch.words[first];
    EACH(i, count - 1) sum = hook_combine(sum, twin_scratch.words[first + (i + 1) * step]);
#endif
    return sum;
}

uint[LENGTH(P * Q)] rearrange(const in uint source[LENGTH(M * N)]) {
    const uint start = scratch_start(), lines = start + M * N;
    PUBLISH(source, M * N, SOURCE_USE, start)
    meet();
#if defined(ROW) || defined(COLUMN)
#ifdef ROW
    const uint count = M, length = N, pitch = N, step = 1;
#else
    const uint count = N, length = M, pitch = 1, step = N;
#endif
    EACH(i, LENGTH(count)) {
        const uint line = i * LANES + LANE;
        if (line < count) twin_scratch.words[lines + line] = fold(start + line * pitch, length, step);
    }
    meet();
#endif
#if defined(ROW) && defined(COLUMN)
    const uint whole = fold(lines, M, 1);
#endif

    uint result[LENGTH(P * Q)];
    EACH(i, LENGTH(P * Q)) {
        const uint element = element_of(i, P * Q, USE), row = element / Q, column = element % Q;
#if defined(ROW) && defined(COLUMN)
        result[i] = whole;
#elif defined(ROW)
        result[i] = twin_scratch.words[lines + row];
#elif defined(COLUMN)
        result[i] = twin_scratch.words[lines + column];
#elif defined(SQUARES)
        const uint corner = start + 2 * row * N + 2 * column;
        result[i] = hook_combine(fold(corner, 2, 1), fold(corner + N, 2, 1));
#elif defined(TRANSPOSE)
        result[i] = twin_scratch.words[start + column * N + row];
#else
        result[i] = twin_scratch.words[start + element];
#endif
    }
    meet();
    return result;
}

void main() {
    uint source[LENGTH(M * N)];
    rearrange(source);
}
