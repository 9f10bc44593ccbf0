// Loads and stores on buffers and shared memory.
#include "machine.hpp"

namespace interpreter {
namespace {

HOT Cell read(Machine& machine, const Op& op, const Spot& spot, const Access& access,
              std::vector<u32>* sources) {
    Memory& memory = *spot.memory;
    const int bytes = op.format.bytes, step = 1 << memory.word_bits;
    const bool keeps_subnormals = op.flags & KeepsSubnormals;
    if (!memory.is_watched(spot.offset, bytes))
        return decode(memory.raw(spot.offset, bytes), op.type, keeps_subnormals);
    const i64 start = spot.offset & -i64(step);
    Word* word = &memory.word(start);
    const bool is_whole = word->type == op.type && !word->position && start == spot.offset;
    if (is_whole && sources) sources->push_back(word->cell.node);
    Cell cell =
        is_whole ? word->cell : memory.assemble(spot.offset, op.type, keeps_subnormals, sources);
    for (i64 at = start;; word = &memory.word(at)) {
        if (!machine.order.follows_write(word->write, access, memory.is_shared) &&
            machine.report_race(op, spot, word->write, access, Clash::ReadAfterWrite))
            cell.open();
        // An update is also a read, so the most distant of them is remembered.
        for (const Access* update : {&word->read, &word->distant_read}) {
            if (update->manner >= AtomicUpdate &&
                !machine.order.follows_write(*update, access, memory.is_shared) &&
                machine.report_race(op, spot, *update, access, Clash::ReadAfterWrite))
                cell.open();
        }
        machine.order.remember_read(*word, access);
        if ((at += step) >= spot.offset + bytes) break;
    }
    if (memory.is_unsettled) cell.open(), cell.tag = 0;
    return cell;
}

void note_place(Trace& trace, const Spot& spot, bool is_store) {
    if (spot.memory)
        trace.nodes.back().memory = spot.memory->index, trace.nodes.back().offset = spot.offset;
    trace.nodes.back().is_store = is_store;
}

// Where an access needs no closer look. Empty if each does.
struct Clearing {
    Spot spot;
    u64 offset = 0, shift = 0, room = 0, misfit = 0;

    Clearing() = default;
    Clearing(Machine& machine, const Op& op, const Spot& found, int bytes, bool is_store)
        : spot(found) {
        const i64 object = op.immediate[0];
        if (!spot.memory || object == VARIABLE || (is_store && spot.memory->is_input)) return;
        const i64 base = object == PHYSICAL ? -i64(spot.memory->address) : spot.start;
        const i64 start = std::max(spot.start, spot.memory->start),
                  fray = object >= 0 && machine.objects[std::size_t(object)].is_frayed ? FRAY : 0;
        const i64 end = std::min(spot.end - fray, spot.memory->end);
        spot.offset = start, spot.is_open = false;
        shift = u64(base + op.immediate[1] - start),
        room = u64(std::max<i64>(0, end - start - bytes + 1));
        offset = u64(op.immediate[1]), misfit = op.immediate[2] ? u64(op.immediate[2] - 1) : 0;
    }

    HOT bool holds(const Cell& pointer, Spot& found) const {
        if (pointer.bits + shift >= room || !pointer.is_exact() || (pointer.bits + offset) & misfit)
            return false;
        found.offset = spot.offset + i64(pointer.bits + shift);
        return true;
    }
};

Clearing clearing_for(Machine& machine, const Op& op, int bytes, bool is_store) {
    const u32 lane = machine.active[0];
    const Spot first =
        machine.resolve(op, lane, machine.slots[op.in[0]][lane], op.immediate[0], op.immediate[1]);
    return {machine, op, first, bytes, is_store};
}

// With robust access, the part of a vector that is inside may or may not be moved.
void load_slowly(Machine& machine, const Op& op, u32 lane, const Cell& pointer, Cell* const* made) {
    Spot spot = machine.locate(op, lane, pointer, op.format.bytes * int(op.out.count), false);
    for (u32 part = 0; part < op.out.count; ++part, spot.offset += op.format.bytes)
        made[part][lane] =
            machine.load(op, spot, {machine.order.now, op.site, u16(lane)}, part, pointer.node);
}

// The common case: no store can reach the buffer, and all the pointers are good.
template <Type type>
bool load_read_only(const Op& op, const Clearing& given, Span<const u16> lanes, Slot pointers,
                    Cell* const* made) {
    const Clearing clearing = given;
    const u8* bytes = clearing.spot.memory->bytes;
    const u32 count = op.out.count;
    const bool keeps_subnormals = op.flags & KeepsSubnormals;
    Spot spot;
    for (u32 lane : lanes) {
        if (!clearing.holds(pointers[lane], spot)) return false;
        for (u32 part = 0; part < count; ++part) {
            u64 bits = 0;
            std::memcpy(&bits, bytes + spot.offset + part * bytes_of(type), bytes_of(type));
            const Cell cell = decode(bits, type, keeps_subnormals);
            assign(made[part][lane], cell.bits, cell.error, 0);
        }
    }
    return true;
}

// Likewise: each scalar is one word, which was stored as that type, before a barrier.
bool load_stored(Machine& machine, const Op& op, const Clearing& given, Slot pointers,
                 Cell* const* made) {
    const Clearing clearing = given;
    Memory& memory = *clearing.spot.memory;
    const Order& order = machine.order;
    const Type type = op.type;
    const int bytes = op.format.bytes;
    const u32 count = op.out.count;
    if (bytes != 1 << memory.word_bits || memory.is_unsettled) return false;
    Access access{order.now, op.site};
    Spot spot;
    for (u32 lane : Span<const u16>(machine.active)) {
        if (!clearing.holds(pointers[lane], spot) || spot.offset & (bytes - 1)) return false;
        access.lane = u16(lane);
        for (u32 part = 0; part < count; ++part) {
            Word& word = memory.word(spot.offset + part * bytes);
            if (word.type != type || word.write.manner >= Atomic ||
                !order.follows_write(word.write, access, true))
                return false;
            made[part][lane] = word.cell;
            order.remember_read(word, access);
        }
    }
    return true;
}

bool load_quickly(Machine& machine, const Op& op, const Clearing& clearing, Slot pointers,
                  Cell* const* made) {
    if (!clearing.room || machine.trace) return false;
    const Memory& memory = *clearing.spot.memory;
    if (memory.is_shared) return load_stored(machine, op, clearing, pointers, made);
    if (memory.watched_end > clearing.spot.start && memory.watched_start < clearing.spot.end)
        return false;
    static constexpr decltype(&load_read_only<U8>) BY_TYPE[TYPES] = {nullptr,
                                                                     nullptr,
                                                                     load_read_only<U8>,
                                                                     load_read_only<U16>,
                                                                     load_read_only<U32>,
                                                                     load_read_only<U64>,
                                                                     load_read_only<F16>,
                                                                     load_read_only<BF16>,
                                                                     load_read_only<F32>};
    return BY_TYPE[op.type] && BY_TYPE[op.type](op, clearing, machine.active, pointers, made);
}

// Up to four neighbouring scalars. The immediates are those of `locate`.
void load(Machine& machine, const Op& given) {
    const Op op = given;
    const Slot pointers = machine.slots[op.in[0]];
    const Clearing clearing = clearing_for(machine, op, op.format.bytes * int(op.out.count), false);
    Spot spot = clearing.spot;
    Span<const u16> lanes = machine.active;
    // If all read one place, the first and the last reader stand for the rest.
    const u16 ends[] = {lanes[0], lanes[lanes.count - 1]};
    bool is_same = !pointers.mask && clearing.holds(pointers[0], spot);
    for (u32 slot : op.out) is_same &= machine.may_share(machine.slots[slot]);
    if (is_same) lanes = {ends, clearing.spot.memory->watched_end ? 2u : 1u};
    Cell* made[4];
    for (u32 part = 0; part < op.out.count; ++part) made[part] = machine.output(op.out[part]);
    const u32 to_lane = is_same ? 0 : ~u32{0}, now = machine.order.now;
    const bool is_done = !is_same && load_quickly(machine, given, clearing, pointers, made);
    for (u32 lane : lanes.from(0, is_done ? 0 : lanes.count)) {
        if (!clearing.holds(pointers[lane], spot) ||
            (machine.trace && machine.trace->wants(op, lane))) {
            load_slowly(machine, op, lane, pointers[lane], made);
            continue;
        }
        for (u32 part = 0; part < op.out.count; ++part, spot.offset += op.format.bytes)
            made[part][lane & to_lane] =
                read(machine, op, spot, {now, op.site, u16(lane)}, nullptr);
    }
    for (u32 slot : op.out) machine.slots[slot].mask = to_lane;
    if (!is_same)
        machine.work +=
            lanes.count * op.out.count * (spot.memory && spot.memory->watched_end ? 8 : 3);
}

void store(Machine& machine, const Op& op) {
    const Slot pointers = machine.slots[op.in[0]];
    const int bytes = op.format.bytes * int(op.in.count - 1);
    const Clearing clearing = clearing_for(machine, op, bytes, true);
    for (u32 lane : machine.active) {
        Spot spot = clearing.spot;
        if (!clearing.holds(pointers[lane], spot))
            spot = machine.locate(op, lane, pointers[lane], bytes, true);
        for (u32 part = 1; part < op.in.count; ++part, spot.offset += op.format.bytes)
            machine.store(op, spot, {machine.order.now, op.site, u16(lane)},
                          machine.slots[op.in[part]][lane], pointers[lane].node);
    }
    machine.work += 20 * machine.active.count * (op.in.count - 1);
}

// Immediates: the object, where the array starts, and its stride.
void array_length(Machine& machine, const Op& op) {
    Cell* made = machine.output(op.out[0]);
    for (u32 lane : machine.active) {
        const Spot spot = machine.resolve(op, lane, machine.slots[op.in[0]][lane], op.immediate[0],
                                          op.immediate[1]);
        made[lane] =
            integer(u64(std::max<i64>(0, spot.end - spot.offset) / op.immediate[2]) & op.mask);
        if (machine.trace) made[lane].node = machine.trace->add(op, lane, made[lane], 0, {});
    }
}

}  // namespace

Cell Machine::load(const Op& op, const Spot& spot, const Access& access, u32 output,
                   u32 address_node) {
    std::vector<u32> sources;
    Cell cell = spot.memory    ? read(*this, op, spot, access, trace ? &sources : nullptr)
                : spot.is_zero ? Cell{}
                               : open_value();
    if (spot.is_open) cell.open();
    if (!trace || !trace->wants(op, access.lane)) return cell;
    for (u32 source : sources) trace->edge(source);
    cell.node = trace->add(op, access.lane, cell, output, {}, address_node);
    if (cell.node) note_place(*trace, spot, false);
    return cell;
}

void Machine::store(const Op& op, const Spot& spot, const Access& access, Cell cell,
                    u32 address_node) {
    if (!spot.memory) return;
    Memory& memory = *spot.memory;
    const int bytes = op.format.bytes, step = 1 << memory.word_bits;
    if (!memory.is_watched(spot.offset, bytes))
        throw Refusal("a store to memory that is read-only");
    if (!memory.is_shared && !cell.is_exact())
        check_defined(Kind::UndefinedOutput, op, access.lane, cell);
    const bool is_same = memory.raw(spot.offset, bytes) == encode(cell, op.type);
    changes += !is_same;
    for (i64 at = spot.offset & -i64(step); at < spot.offset + bytes; at += step) {
        const Word& word = memory.word(at);
        if (!order.follows_write(word.write, access, memory.is_shared) &&
            report_race(op, spot, word.write, access,
                        is_same ? Clash::WriteOfSameValue : Clash::WriteAfterWrite) &&
            !is_same)
            cell.open();
        for (const Access* read : {&word.read, &word.distant_read})
            if (!order.follows_read(*read, access))
                report_race(op, spot, *read, access, Clash::WriteAfterRead);
    }
    if (trace) {
        cell.node = trace->add(op, access.lane, cell, op.out.count, {cell.node}, address_node);
        if (cell.node) note_place(*trace, spot, true);
    }
    memory.put(spot.offset, op.type, cell, access);
}

void add_transfers(Table& table) {
    table.insert(table.end(), {{"Load", load, nullptr, 2, Role::Loads},
                               {"Store", store, nullptr, 2, Role::Stores},
                               {"ArrayLength", array_length, nullptr, 8}});
}

}  // namespace interpreter
