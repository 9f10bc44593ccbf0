"""Seeded faults in our own callbacks: (format, old text, new text, the fields at fault)."""

Q4K_RESULT = "float(block.d) * float(scale * q) - float(block.dmin) * float(minimum)"

MUTANTS = {
    # Nibble order
    "q4_0 nibbles swapped": ("q4_0", "index / 16 * 4", "4 - index / 16 * 4", "qs"),
    "q4_0 interleaved": ("q4_0", "% 16]) >> (index / 16", "/ 2]) >> (index % 2", "qs"),
    "q4_k nibbles swapped": ("q4_k", "sub_block % 2 * 4", "4 - sub_block % 2 * 4", "qs"),
    "q4_k scale from the other nibble": ("q4_k", "nibbles & 15", "nibbles >> 4", "scales"),
    "q6_k nibbles swapped": ("q6_k", "within / 64 * 4", "4 - within / 64 * 4", "ql"),
    "iq4_nl high nibble only": ("iq4_nl", "index / 16 * 4", "4", "qs"),
    # Masks
    "q4_0 three bits": ("q4_0", "& 15", "& 7", "qs"),
    "q4_k five-bit scale": ("q4_k", "scale_byte & 63", "scale_byte & 31", "scales"),
    "q4_k seven-bit minimum": ("q4_k", "min_byte & 63", "min_byte & 127", "scales"),
    "q4_k five-bit q": ("q4_k", "* 4) & 15", "* 4) & 31", "qs"),
    "q5_k two high bits": ("q5_k", "sub_block & 1", "sub_block & 3", "qh"),
    "q6_k one high bit": ("q6_k", "* 2) & 3", "* 2) & 1", "qh"),
    "mxfp4 mantissa lost": ("mxfp4", "q & 1", "0", "qs"),
    # Shifts
    "q4_k top bits one low": ("q4_k", "(scale_byte >> 6) << 4", "(scale_byte >> 6) << 5", "scales"),
    "q4_k wrong top bits": ("q4_k", "(min_byte >> 6) << 4", "(min_byte >> 5 & 3) << 4", "scales"),
    "q4_k shifted out": ("q4_k", "sub_block % 2 * 4", "sub_block % 2 * 8", "qs"),
    "q5_k high bit weighs 32": ("q5_k", "high << 4", "high << 5", "qh"),
    "q5_k high bit of the pair": ("q5_k", ">> sub_block & 1", ">> sub_block / 2 & 1", "qh"),
    "q6_k high bits step by one": ("q6_k", "within / 32 * 2", "within / 32", "qh"),
    "mxfp4 exponent shifted": ("mxfp4", "uint(block.e) << 23", "uint(block.e + 1) << 23", "e"),
    # Field offsets
    "q4_k top bits of the minimum": ("q4_k", "(scale_byte >> 6)", "(min_byte >> 6)", "scales"),
    "q4_k scales one late": ("q4_k", "scales[4 + lane]", "scales[5 + lane]", "scales"),
    "q4_k d and dmin swapped": ("q4_k", "float16_t d, dmin", "float16_t dmin, d", "d dmin"),
    "q4_k d for dmin": ("q4_k", "float(block.dmin)", "float(block.d)", "dmin"),
    "q4_k dmin for d": ("q4_k", "float(block.d) *", "float(block.dmin) *", "d"),
    "q5_k qh from qs": ("q5_k", "block.qh[index", "block.qs[index", "qh"),
    "q6_k second run of qh": ("q6_k", "run * 32", "run * 16", "qh"),
    # Signs and offsets
    "q4_0 biased by 7": ("q4_0", "float(q) - 8", "float(q) - 7", "qs"),
    "q4_0 negated": ("q4_0", "float(block.d)", "-float(block.d)", "d"),
    "q8_0 unsigned": ("q8_0", "int8_t qs", "uint8_t qs", "qs"),
    "q4_k minimum added": ("q4_k", "q) - float", "q) + float", "dmin"),
    "q4_k minimum dropped": ("q4_k", "float(block.dmin) * float(minimum)", "0", "dmin"),
    "q6_k unsigned scales": ("q6_k", " int8_t scales", " uint8_t scales", "scales"),
    "q6_k biased by 31": ("q6_k", "- 32;", "- 31;", "ql"),
    "mxfp4 sign lost": ("mxfp4", "q >= 8 ? -magnitude : magnitude", "magnitude", "qs"),
    # Index arithmetic
    "q8_0 pairs swapped": ("q8_0", "qs[index]", "qs[index ^ 1]", "qs"),
    "q4_k runs of 16": ("q4_k", "+ index % 32", "+ index % 16", "qs"),
    "q4_k lane": ("q4_k", "lane = sub_block % 4", "lane = sub_block % 2", "scales"),
    "q6_k a scale for 32": ("q6_k", "index / 16", "index / 32", "scales"),
    # Single elements and rare values
    "q8_0 one step at one value": ("q8_0", "qs[index])", "qs[index] + int(index == 19))", "qs"),
    "q4_k one step at one value": ("q4_k", "scale * q)", "scale * (q ^ uint(index == 77)))", "qs"),
    "q6_k last value": ("q6_k", "within % 64]", "min(index, 254) % 64]", "ql"),
    "iq4_nl one level": ("iq4_nl", "25, 38,", "25, 36,", "qs"),
    "q4_k scale of 63": ("q4_k", "scale * q)", "min(scale, 62) * q)", "scales"),
    "q8_0 q of -128": ("q8_0", "float(block.qs[index])", "max(float(block.qs[index]), -127)", "qs"),
    "q4_0 negative d": ("q4_0", "float(block.d)", "abs(float(block.d))", "d"),
    "q4_k subnormal d": (
        "q4_k",
        "float(block.d) *",
        "(abs(float(block.d)) < 6.1e-5 ? 0 : float(block.d)) *",
        "d",
    ),
}

# Correct callbacks that round differently, or are written differently.
STYLES = {
    "all in f16": (
        "q4_k",
        Q4K_RESULT,
        "block.d * float16_t(scale) * float16_t(q) - block.dmin * float16_t(minimum)",
    ),
    "fused": (
        "q4_k",
        Q4K_RESULT,
        "fma(block.d * float16_t(scale), float16_t(q), -block.dmin * float16_t(minimum))",
    ),
    "bias multiplied out": (
        "q4_0",
        "float(block.d) * (float(q) - 8)",
        "block.d * float16_t(q) - block.d * 8.0hf",
    ),
    "scale first in f16": (
        "q6_k",
        "float(block.d) * float(int(block.scales[index / 16]) * q)",
        "block.d * float16_t(block.scales[index / 16]) * float16_t(q)",
    ),
    "returns float": ("q8_0", "float16_t decode(", "float decode("),
    "its own version line": ("q8_0", "// Q8_0", "#version 460\n// Q8_0"),
    "array type first": ("q8_0", "const in uint block_coords[2]", "const uint32_t[2] where"),
    "with a helper": (
        "q4_0",
        "float16_t decode(const in Block block, const in uint block_coords[2],",
        "float16_t inner(const in Block b, const in uint x[2], const in uint y[2]);\n"
        "float16_t outer(const in Block b, const in uint x[2], const in uint y[2]) {\n"
        "    return inner(b, x, y);\n}\n"
        "float16_t inner(const in Block block, const in uint block_coords[2],",
    ),
}
