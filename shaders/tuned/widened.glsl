// The eight f16 of a chunk, as f32.
mat2x4 widened(uvec4 chunk) {
    return mat2x4(unpackHalf2x16(chunk.x), unpackHalf2x16(chunk.y), unpackHalf2x16(chunk.z),
                  unpackHalf2x16(chunk.w));
}
