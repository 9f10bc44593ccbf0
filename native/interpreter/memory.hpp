// Buffers and shared variables: their bytes, and what is remembered of each word that is stored.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "cell.hpp"

namespace interpreter {

// Who makes an access. A matrix is moved by any invocation of its team.
enum Manner : u8 {
    Alone,
    BySubgroup,
    ByWorkgroup,
    Atomic,
    AtomicUpdate /* and above, by its kind */
};

struct Access {
    u32 time = 0, site = 0;  // no access has time 0
    u16 lane = 0;
    u8 manner = Alone;

    HOT bool is_by_team() const { return manner == BySubgroup || manner == ByWorkgroup; }
};

// Each word that was stored belongs to one whole scalar, whose first word has the cell.
struct Word {
    Cell cell;
    Access write, read, distant_read;
    Type type = None;
    u8 position = 0;  // in the scalar, in bytes
};

class Memory {
public:
    static constexpr int PAGE_BITS = 8;

    u8* bytes = nullptr;  // Python's; they are only changed where they are watched
    i64 size = 0;
    u64 address = 0;
    i64 start = 0, end = 0;                  // between the guard bands
    i64 watched_start = 0, watched_end = 0;  // where a store may land
    int word_bits = 2;                       // no store is narrower than a word
    int index = 0;
    bool is_shared = false, is_input = false;
    u32 declaration = 0;        // of a shared variable that starts unset
    bool is_unsettled = false;  // a device may have stored elsewhere, or something else
    u64* work = nullptr;
    // The plain write and reads that atomics have displaced from a word, and must still follow.
    std::unordered_map<i64, std::array<Access, 3>> before_atomics;

    HOT bool is_watched(i64 offset, int count) const {
        return offset + count > watched_start && offset < watched_end;
    }

    HOT Word& word(i64 offset) {
        const u64 number = u64(offset) >> word_bits;
        std::unique_ptr<Word[]>& page = pages_[number >> PAGE_BITS];
        if (!page) add_page(page);
        return page[number & low_bits(PAGE_BITS)];
    }

    HOT u64 raw(i64 offset, int count) const {
        const u8* from = bytes + offset;
        if (count == 4) return unaligned<u32>(from);
        return count == 1 ? *from : count == 2 ? unaligned<u16>(from) : unaligned<u64>(from);
    }

    void prepare();
    void clear();
    // Of a watched place, whatever was stored there. Adds the nodes of what it is made from.
    Cell assemble(i64 offset, Type type, bool keeps_subnormals, std::vector<u32>* sources);
    void put(i64 offset, Type type, const Cell& cell, const Access& access);

    template <class Visit>
    void each_stored(u32 since, Visit visit) const {
        for (u64 page = 0; page < pages_.size(); ++page) {
            for (u64 at = 0; pages_[page] && at < 1 << PAGE_BITS; ++at) {
                const Word& each = pages_[page][at];
                if (each.type && !each.position && each.write.time >= since)
                    visit(i64((page << PAGE_BITS | at) << word_bits), each);
            }
        }
    }

    bool was_stored(i64 offset) const {
        const u64 number = u64(offset) >> word_bits;
        if (number >> PAGE_BITS >= pages_.size()) return false;
        return pages_[number >> PAGE_BITS] &&
               pages_[number >> PAGE_BITS][number & low_bits(PAGE_BITS)].type;
    }

private:
    template <class T>
    static HOT T unaligned(const u8* from) {
        T value;
        std::memcpy(&value, from, sizeof value);
        return value;
    }

    void add_page(std::unique_ptr<Word[]>& page);
    Cell bits_at(i64 offset, int count, std::vector<u32>* sources);
    void break_up(i64 offset);

    std::vector<std::unique_ptr<Word[]>> pages_;
};

enum Robustness { Unprotected, Robust, Robust2 };

// What a variable stands for: a descriptor's range, the push constants, or shared memory.
struct Object {
    Memory* memory = nullptr;  // none if nothing is bound
    i64 offset = 0, size = 0;
    Robustness robustness = Unprotected;
    bool is_uniform = false;
    // Where plain robust access meets a load just outside, those just inside may count as outside.
    bool is_frayed = false, is_overrun = false;
};

constexpr i64 FRAY = 16;  // bytes

// In place of an object's number: the pointer is an address, or has the number in its top 16 bits.
constexpr i64 PHYSICAL = -1, VARIABLE = -2;
constexpr i64 VARIABLE_BIAS = i64{1} << 47;

}  // namespace interpreter
