// Removes needless copies, and gives the registers as few slots as will do, to stay in the cache.
#include <numeric>

#include "program.hpp"

namespace interpreter {
namespace {

constexpr u32 NOWHERE = ~u32{0};

struct Register {
    bool is_constant = false, is_pinned = false;
    u32 defined = NOWHERE, last_use = 0, uses = 0, slot = NOWHERE;

    bool is_temporary() const { return !is_constant && !is_pinned; }
};

class Allocator {
public:
    Allocator(Program& program, u32 count)
        : registers(count), program_(program), ops_(program.ops) {
        for (u32 block = 0; block < program.blocks.size(); ++block)
            block_of_.resize(program.blocks[block].last + 1, block);
        is_dropped_.resize(ops_.size());
    }

    std::vector<Register> registers;

    void simplify() {
        count_uses();
        read_variables_in_place();
        count_uses();
        write_variables_in_place();
        count_uses();
    }

    // A value that leaves its loop, or its routine, is still wanted by invocations that are idle.
    void measure_lives() {
        std::vector<u32> loop_of(program_.blocks.size()), outer(loop_of.size());
        u32 loop = NOWHERE;
        for (u32 block = 0; block < loop_of.size(); ++block) {
            while (loop != NOWHERE && block >= program_.blocks[loop].loop_end) loop = outer[loop];
            if (program_.blocks[block].loop_end) outer[block] = loop, loop = block;
            loop_of[block] = loop;
        }
        each_op([&](u32 at, Op& op) {
            for (u32 id : op.in) {
                Register& value = registers[id];
                if (!value.is_temporary()) continue;
                if (value.defined >= at) {
                    value.is_pinned = true;
                    continue;
                }
                const u32 home = block_of_[value.defined], here = block_of_[at];
                const u32 end = loop_of[home] == NOWHERE ? program_.blocks[home].routine_end
                                                         : program_.blocks[loop_of[home]].loop_end;
                value.is_pinned = here >= end;
                for (u32 each = loop_of[here]; each != NOWHERE && each > home; each = outer[each])
                    value.last_use = std::max(
                        value.last_use, program_.blocks[program_.blocks[each].loop_end - 1].last);
            }
        });
    }

    void give_slots() {
        auto fresh = [&](bool is_pinned) {
            program_.is_pinned.push_back(is_pinned);
            return u32(program_.is_pinned.size() - 1);
        };
        for (Constant& constant : program_.constants)
            constant.slot = registers[constant.slot].slot = fresh(false);
        for (Register& each : registers)
            if (each.is_pinned) each.slot = fresh(true);
        std::vector<u32> spare;
        std::vector<std::vector<u32>> freed_at(ops_.size());
        for (u32 at = 0; at < ops_.size(); ++at) {
            Op& op = ops_[at];
            if (op.operation->role == Role::Label && op.immediate[1]) spare.clear();
            if (!is_dropped_[at]) {
                for (u32 id : op.out) {
                    Register& value = registers[id];
                    if (value.slot != NOWHERE) continue;
                    if (spare.empty()) spare.push_back(fresh(false));
                    value.slot = spare.back();
                    spare.pop_back();
                    freed_at[std::max(at, value.last_use)].push_back(value.slot);
                }
                rename(op);
            }
            spare.insert(spare.end(), freed_at[at].begin(), freed_at[at].end());
        }
    }

    void compact() {
        u32 kept = 0;
        for (Block& block : program_.blocks) {
            const u32 first = kept;
            for (u32 at = block.first + 1; at <= block.last; ++at)
                if (!is_dropped_[at]) ops_[kept] = ops_[at], ops_[kept].index = kept, ++kept;
            block.first = first, block.last = kept - 1;
        }
        ops_.resize(kept);
    }

private:
    template <class Visit>
    void each_op(Visit visit) {
        for (u32 at = 0; at < ops_.size(); ++at)
            if (!is_dropped_[at]) visit(at, ops_[at]);
    }

    void count_uses() {
        for (Register& each : registers) each.uses = each.last_use = 0;
        each_op([&](u32 at, Op& op) {
            for (u32 id : op.in) registers[id].last_use = at, ++registers[id].uses;
            for (u32 id : op.out) registers[id].defined = at;
        });
    }

    void read_variables_in_place() {
        std::vector<u32> next_write(registers.size(), NOWHERE), alias(registers.size());
        std::iota(alias.begin(), alias.end(), 0);
        u32 next_call = NOWHERE;
        for (u32 at = u32(ops_.size()); at--;) {
            const Op& op = ops_[at];
            const Role role = op.operation->role;
            if (role == Role::Move && registers[op.out[0]].is_temporary()) {
                const u32 last = registers[op.out[0]].last_use, write = next_write[op.in[0]];
                const bool is_safe =
                    block_of_[last] == block_of_[at] && last < next_call && last < write;
                if (!last || (is_safe && registers[op.in[0]].is_pinned))
                    alias[op.out[0]] = op.in[0], is_dropped_[at] = true;
            }
            for (u32 id : op.out) next_write[id] = at;
            if (role == Role::Writes)
                std::fill_n(next_write.begin() + op.immediate[0], op.immediate[1], at);
            if (role == Role::Calls) next_call = at;
        }
        each_op([&](u32, Op& op) {
            for (u32& id : op.in) id = alias[id];
        });
    }

    void write_variables_in_place() {
        std::vector<u32> last_touch(registers.size(), 0);
        u32 last_indirect = 0;
        each_op([&](u32 at, Op& op) {
            const Role role = op.operation->role;
            if (role == Role::Move) {
                const Register& value = registers[op.in[0]];
                const u32 made = value.defined;
                if (value.is_temporary() && value.uses == 1 && made < at &&
                    block_of_[made] == block_of_[at] && ops_[made].operation->scalar &&
                    last_touch[op.out[0]] <= made && last_indirect < made) {
                    ops_[made].out[0] = op.out[0];
                    is_dropped_[at] = true;
                }
            }
            for (u32 id : op.in) last_touch[id] = at;
            for (u32 id : op.out) last_touch[id] = at;
            if (role == Role::Reads || role == Role::Writes || role == Role::Calls)
                last_indirect = at;
        });
    }

    void rename(Op& op) {
        for (u32& id : op.in) id = registers[id].slot;
        for (u32& id : op.out) id = registers[id].slot;
        const Role role = op.operation->role;
        if (role == Role::Reads || role == Role::Writes)
            const_cast<i64&>(op.immediate[0]) = registers[std::size_t(op.immediate[0])].slot;
    }

    Program& program_;
    std::vector<Op>& ops_;
    std::vector<u32> block_of_;
    std::vector<bool> is_dropped_;
};

}  // namespace

void Program::allocate(const std::vector<i64>& variables, u32 register_count) {
    Allocator allocator(*this, register_count);
    for (const Constant& constant : constants)
        allocator.registers[constant.slot].is_constant = true;
    for (std::size_t at = 0; at < variables.size(); at += 2)
        for (i64 id = variables[at]; id < variables[at] + variables[at + 1]; ++id)
            allocator.registers[std::size_t(id)].is_pinned = true;
    allocator.simplify();
    allocator.measure_lives();
    allocator.give_slots();
    allocator.compact();
}

}  // namespace interpreter
