// Loads and stores for many lanes at once, where none of them needs a closer look.
//
// Whatever might be a finding is left to `Machine::load` and `Machine::store`, which define what
// an access does.
#include "float_kernels.hpp"

namespace interpreter {
namespace {

ByteRange hull_of(const Loads& loads, int bytes) {
    return vectorized([=, offsets = loads.offsets, range = loads.range] {
        i64 low = i64(offsets[range.first]), high = low;
        FOR_RANGE(i, range) {
            const i64 offset = i64(offsets[i]);
            low = offset < low ? offset : low, high = offset > high ? offset : high;
        }
        return ByteRange{low, high + bytes};
    });
}

template <class T>
void fetch(const u8* bytes, const u64* offsets, Range range, u64* made) {
    auto at = [&](std::size_t i) { return MemoryLayout::unaligned<T>(bytes + offsets[i]); };
    std::size_t i = range.first;
    for (; i + 4 <= range.end; i += 4) {
        const u64 values[] = {at(i), at(i + 1), at(i + 2), at(i + 3)};
        made[i] = values[0], made[i + 1] = values[1], made[i + 2] = values[2],
        made[i + 3] = values[3];
    }
    for (; i < range.end; ++i) made[i] = at(i);
}

void load_initial_bytes(const Op& op, const Memory& memory, const Loads& loads,
                        Columns* const* made) {
    const int bytes = op.format.bytes;
    const auto own_fetch = bytes == 1   ? fetch<u8>
                           : bytes == 2 ? fetch<u16>
                           : bytes == 4 ? fetch<u32>
                                        : fetch<u64>;
    for (u32 part = 0; part < loads.parts; ++part) {
        own_fetch(memory.bytes + part * bytes, loads.offsets, loads.range,
                  made[part]->column(Bits));
        decode_all(*made[part], loads.range, op.type, op.flags & KeepsSubnormals);
    }
}

// Neighbouring lanes often read the same or neighbouring bytes, and then count as one read.
void note_reads(Memory& memory, const Loads& loads, int bytes) {
    const u64* offsets = loads.offsets;
    i64 start = i64(offsets[loads.range.first]), end = start + bytes;
    for (std::size_t i = loads.range.first + 1; i < loads.range.end; ++i) {
        const i64 offset = i64(offsets[i]);
        if (offset < start || offset > end) {
            memory.note_read(start, end, loads.access);
            start = end = offset;
        }
        end = std::max(end, offset + bytes);
    }
    memory.note_read(start, end, loads.access);
}

void defer_reads(const Order& order, Memory& memory, const Loads& loads, int bytes,
                 ByteRange hull) {
    u64* log = memory.defer_reads(order, loads.access, bytes, loads.range, hull);
    const std::size_t first = loads.range.first;
    if (!loads.is_active) {
        std::copy_n(loads.offsets + first, loads.range.size(), log);
        return;
    }
    vectorized([=, offsets = loads.offsets, is_active = loads.is_active, range = loads.range] {
        FOR_VECTORS(i, range) log[i - first] = offsets[i] | ~is_active[i];
    });
}

bool follow_all_writes(const Order& order, const Memory& memory, const Loads& loads,
                       const u64* positions, std::size_t words) {
    Access access = loads.access;
    for (std::size_t i = loads.range.first; i < loads.range.end; ++i) {
        if (loads.is_active && !loads.is_active[i]) continue;
        if (!access.is_by_team()) access.lane = u16(i);
        for (std::size_t word = 0; word < words; ++word)
            if (!order.follows_write(memory.words[positions[i] + word].write, access, true))
                return false;
    }
    return true;
}

// Each scalar must have been stored whole, and as this type.
bool load_shared(Machine& machine, const Op& op, Memory& memory, const Loads& loads,
                 Columns* const* made) {
    const Range range = loads.range;
    const u64 word_bits = u64(memory.word_bits), step = u64(op.format.bytes) >> word_bits;
    u64* positions = made[0]->column(Nodes);  // which no bulk transfer has
    const u64 all_offsets = vectorized([=, offsets = loads.offsets] {
        u64 all = 0;
        FOR_RANGE(i, range) all |= offsets[i], positions[i] = offsets[i] >> word_bits;
        return all;
    });
    if (!step || all_offsets & low_bits(unsigned(word_bits))) return false;
    if (memory.only_type != op.type || memory.stored_scalars * step < memory.size_in_words() ||
        all_offsets & u64(op.format.bytes - 1)) {
        u32 misfit = 0;
        for (u32 part = 0; part < loads.parts; ++part) {
            const u8* kinds = memory.kinds.data() + part * step;
            for (std::size_t i = range.first; i < range.end; ++i)
                misfit |= kinds[positions[i]] ^ op.type;
        }
        if (misfit) return false;
    }
    if (memory.last_write >= machine.order.visible_before(true) &&
        !follow_all_writes(machine.order, memory, loads, positions, loads.parts * step))
        return false;
    for (u32 part = 0; part < loads.parts; ++part)
        made[part]->gather(memory.cells, positions, range, part * step);
    defer_reads(machine.order, memory, loads, op.format.bytes * int(loads.parts), {0, memory.size});
    return true;
}

// Moves one field of the stored values into the shadow.
void scatter(Columns& cells, Field field, const Stores& stores, const u64* positions,
             std::size_t count, const Columns& values) {
    const u64* from = values.column(field);
    if (!values.has(field)) {
        u64* to = cells.column(field);
        for (std::size_t at = 0; cells.has(field) && at < count; ++at) to[positions[at]] = 0;
        return;
    }
    if (!cells.has(field)) {
        u64 any = 0;
        for (std::size_t at = 0; at < count; ++at) any |= from[stores.source(at)];
        if (!any) return;
    }
    u64* to = cells.ensure(field);
    for (std::size_t at = 0; at < count; ++at) to[positions[at]] = from[stores.source(at)];
}

}  // namespace

bool Machine::load_many(const Op& op, Memory& memory, const Loads& loads, Columns* const* made) {
    if (trace || vectors == Vectors::None || op.type == Bool) return false;
    if (memory.is_shared)
        return !memory.is_unsettled && !memory.has_atomics &&
               load_shared(*this, op, memory, loads, made);
    const int bytes = op.format.bytes * int(loads.parts);
    bool is_watched = false;
    if (memory.watched_end || memory.unwritten) {
        const ByteRange hull = hull_of(loads, bytes);
        is_watched = memory.is_watched(hull.start, hull.end - hull.start);
        const bool may_be_stored = hull.end > memory.stored.start && hull.start < memory.stored.end;
        if (memory.has_unwritten(hull) ||
            (is_watched && (!is_isolated || may_be_stored || memory.is_unsettled)))
            return false;
        if (is_watched) defer_reads(order, memory, loads, bytes, hull);
    }
    load_initial_bytes(op, memory, loads, made);
    if (memory.notes_reads(is_watched)) note_reads(memory, loads, bytes);
    return true;
}

std::size_t Machine::store_many(const Op& op, Memory& memory, const Stores& stores) {
    const int bytes = op.format.bytes;
    if (trace || vectors == Vectors::None || bytes != 1 << memory.word_bits) return 0;
    i64 low = memory.size, high = 0, all_offsets = 0;
    for (std::size_t at = 0; at < stores.count; ++at) {
        const i64 offset = i64(stores.offsets[stores.source(at)]);
        low = std::min(low, offset), high = std::max(high, offset), all_offsets |= offset;
    }
    high += bytes * i64(stores.parts);
    if (all_offsets & (bytes - 1) || low < memory.watched_start || high > memory.watched_end)
        return 0;
    for (u32 part = 0; !memory.is_shared && part < stores.parts; ++part) {
        const Columns& values = *stores.values[part];
        for (std::size_t at = 0; values.has(Tags) && at < stores.count; ++at)
            if (is_undefined(u32(values.column(Tags)[stores.source(at)]))) return 0;
    }
    memory.settle_reads(order, {low, high});
    memory.note_write({low, high}, stores.access.time);

    const Borrowed places(scratch, stores.count * stores.parts);
    u64* positions = places->column(Bits);
    const Type type = op.type;
    Access access = stores.access;
    std::size_t done = 0, fresh = 0;
    for (; done < stores.count; ++done) {
        const std::size_t source = stores.source(done);
        if (!access.is_by_team()) access.lane = u16(source);
        bool is_plain = true;
        for (u32 part = 0; part < stores.parts; ++part) {
            const std::size_t at = memory.index_of(i64(stores.offsets[source]) + part * bytes);
            const Word& word = memory.words[at];
            positions[part * stores.count + done] = at;
            is_plain &= (memory.kinds[at] == type || !memory.kinds[at]) &&
                        order.follows_write(word.write, access, memory.is_shared) &&
                        order.follows_read(word.read, access) &&
                        order.follows_read(word.distant_read, access);
        }
        if (!is_plain) break;
        for (u32 part = 0; part < stores.parts; ++part) {
            const std::size_t at = positions[part * stores.count + done];
            const bool is_fresh = !memory.kinds[at];
            fresh += is_fresh;
            changes += is_fresh ||
                       memory.cells.column(Bits)[at] != stores.values[part]->column(Bits)[source];
            memory.kinds[at] = type, memory.words[at].write = access;
        }
    }
    memory.note_type(type, fresh);
    for (u32 part = 0; part < stores.parts; ++part)
        for (Field field : ALL_FIELDS)
            scatter(memory.cells, field, stores, positions + part * stores.count, done,
                    *stores.values[part]);
    return done;
}

}  // namespace interpreter
