#include "memory.hpp"

namespace interpreter {

void Memory::prepare() {
    if (watched_start >= watched_end) return;
    pages_.resize(std::size_t((size + 8) >> word_bits >> PAGE_BITS) + 1);
}

void Memory::clear() {
    for (auto& page : pages_) {
        if (!page) continue;
        std::fill_n(page.get(), 1 << PAGE_BITS, Word{});
        *work += 4 << PAGE_BITS;
    }
    std::fill_n(bytes, size, u8{0});
    before_atomics.clear();
    is_unsettled = false;
}

void Memory::add_page(std::unique_ptr<Word[]>& page) {
    page = std::make_unique<Word[]>(1 << PAGE_BITS);
    *work += 200 << PAGE_BITS;  // more than its time, so that a budget of work also limits memory
}

Cell Memory::assemble(i64 offset, Type type, bool keeps_subnormals, std::vector<u32>* sources) {
    return from_bits(bits_at(offset, bytes_of(type), sources), type, keeps_subnormals);
}

Cell Memory::bits_at(i64 offset, int count, std::vector<u32>* sources) {
    const Word& here = word(offset);
    const int within = int(offset & i64(low_bits(word_bits))) + here.position;
    if (within + count > (here.type ? bytes_of(here.type) : 1 << word_bits)) {
        const Cell low = bits_at(offset, count / 2, sources);
        return concatenate(low, bits_at(offset + count / 2, count / 2, sources), count / 2);
    }
    if (!here.type)
        return declaration ? open_value(tag_of(Flaw::Unset, declaration))
                           : integer(raw(offset, count));
    const Cell& whole = word(offset - within).cell;
    if (sources) sources->push_back(whole.node);
    return slice(to_bits(whole, here.type), bytes_of(here.type), within, count);
}

// Makes each word of the scalar there a scalar of its own.
void Memory::break_up(i64 offset) {
    const int step = 1 << word_bits;
    const i64 first = (offset & -i64(step)) - word(offset).position;
    const Type type = word(first).type;
    if (!type || bytes_of(type) == step) return;
    const Cell bits = to_bits(word(first).cell, type);
    for (int at = 0; at < bytes_of(type); at += step) {
        Word& part = word(first + at);
        part.cell = slice(bits, bytes_of(type), at, step), part.type = unsigned_of(step),
        part.position = 0;
    }
}

void Memory::put(i64 offset, Type type, const Cell& cell, const Access& access) {
    const int count = bytes_of(type), step = 1 << word_bits;
    const u64 bits = encode(cell, type);
    std::memcpy(bytes + offset, &bits, std::size_t(count));
    if (offset & (step - 1) || count < step) {  // only after an error of alignment
        is_unsettled = true;
        return;
    }
    Word& first = word(offset);
    if (first.position || !first.type || bytes_of(first.type) != count) {
        if (first.type) break_up(offset);
        if (count > step) break_up(offset + count - step);
    }
    first.cell = cell, first.type = type, first.position = 0, first.write = access;
    for (int at = step; at < count; at += step) {
        Word& rest = word(offset + at);
        rest.type = type, rest.position = u8(at), rest.write = access;
    }
}

}  // namespace interpreter
