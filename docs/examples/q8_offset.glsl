// A format with a scale and 32 unsigned bytes, in which 128 stands for zero.
struct Block { float16_t scale; uint8_t quants[32]; };

float value(Block block, uint index) {
    return float(block.scale) * (float(block.quants[index]) - 128.0);
}
