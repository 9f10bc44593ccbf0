// What all parts of a twin share. The host compiles each .comp file here with defines, and links
// the functions that its main calls into the author's module. Globals named twin_* become one.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_memory_scope_semantics : require
#ifdef VULKAN_MEMORY_MODEL
#pragma use_vulkan_memory_model
#endif

// harness/twin/record.py reads this.
layout(binding = BUFFERS) buffer Record {
    uint spare[SPARE_WORDS];  // where bad accesses through buffer references go instead
    uint least_key, count, was_cut_short;
    uint two, scratch_words;
    uint sizes[BUFFERS];
    uint slots[];
} twin_record;

uint64_t twin_address[BUFFERS + 1];  // the last is the record's
uint twin_size[BUFFERS];
uint twin_step;  // counts matrix loads and stores

// This invocation's first violation. Sites count from 1.
uint twin_site, twin_site_step, twin_element, twin_limit;
uint64_t twin_value;
uint twin_operands[OPERAND_WORDS];

// While a decode function runs: its block, if that lies outside the buffer.
uint64_t twin_wild_start, twin_wild_bytes;
bool twin_wild_was_read;

// Without branches, since every checked access has a copy of this.
bool keep(const in bool is_bad, const in uint site, const in uint element, const in uint64_t value,
          const in uint limit) {
    const bool is_first = is_bad && twin_site == 0;
    twin_site = is_first ? site : twin_site;
    twin_site_step = is_first ? twin_step : twin_site_step;
    twin_element = is_first ? element : twin_element;
    twin_value = is_first ? value : twin_value;
    twin_limit = is_first ? limit : twin_limit;
    return is_first;
}

// The buffer that an address points into, or else the nearest one below it.
void find_buffer(const in uint64_t address, out uint binding, out uint64_t base, out uint size) {
    binding = BUFFERS;
    base = 0;
    size = 0;
    [[unroll]] for (uint i = 0; i < BUFFERS; ++i) {
        const bool is_nearer = twin_address[i] <= address && twin_address[i] > base;
        const uint64_t start = twin_address[i];
        const uint bytes = twin_size[i];
        binding = is_nearer ? i : binding;
        size = is_nearer ? bytes : size;
        base = is_nearer ? start : base;
    }
}
