#include <numeric>
#include <set>

#include "machine.hpp"

namespace interpreter {

// A variable counts as one register, and the order of the operations is not looked at.
void Program::find_shared_flow(const std::vector<i64>& variables, u32 register_count) {
    std::vector<u32> whole(register_count);
    std::iota(whole.begin(), whole.end(), 0);
    for (std::size_t at = 0; at < variables.size(); at += 2)
        std::fill_n(whole.begin() + variables[at], variables[at + 1], u32(variables[at]));
    std::set<i64> loaded;
    for (const Op& op : ops)
        if (op.operation->role == Role::Loads || op.operation->name == "LoadMatrix")
            loaded.insert(op.immediate[0]);
    const u32 callbacks = blocks[blocks[0].routine_end - 1].last + 1;
    std::vector<bool> flows(register_count);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (u32 at = u32(ops.size()); at--;) {
            Op& op = ops[at];
            if (op.reaches_others) continue;
            const Role role = op.operation->role;
            bool reaches = at >= callbacks || role == Role::Shares || role == Role::Calls;
            if (role == Role::Stores)
                reaches |= op.operation->name != "Store" || loaded.count(op.immediate[0]);
            if (role == Role::Writes) reaches |= flows[std::size_t(op.immediate[0])];
            for (u32 id : op.out) reaches |= flows[whole[id]];
            if (!reaches || role == Role::Branch) continue;
            op.reaches_others = has_grown = true;
            for (u32 id : op.in) flows[whole[id]] = true;
            if (role == Role::Reads) flows[std::size_t(op.immediate[0])] = true;
        }
    }
}

void Machine::start_trace(std::size_t limit, int focus) {
    trace.emplace(limit + program.constants.size(), focus);
    for (const Constant& constant : program.constants) {
        const u32 site = origin_of(constant.cell.tag);
        Cell cell = constant.cell;
        cell.node = trace->add(site, -1, constant.type, cell);
        share(constant.slot, cell);
    }
}

void Machine::run_traced(const Op& op) {
    const bool is_index = op.operation->name == "Index", is_select = op.operation->name == "Select";
    auto compute = [&](u32 lane) {
        auto operand = [&](u32 at) { return slots[op.in[std::min(at, op.in.count - 1)]][lane]; };
        Cell cell = op.operation->scalar(At{*this, op, lane}, operand(0), operand(1), operand(2));
        if (is_select) {
            cell.node = trace->add(op, lane, cell, 0, {operand(operand(0).bits ? 1 : 2).node},
                                   operand(0).node);
        } else {
            for (u32 at = 0; at < op.in.count; ++at) trace->edge(operand(at).node, is_index);
            cell.node = trace->add(op, lane, cell, 0, {});
        }
        return cell;
    };
    if (trace->focus < 0 || op.reaches_others) {
        Columns& made = output(op.out[0], true);
        for (u32 lane : active) made.set(lane, compute(lane));
        return;
    }
    const bool has_focus = std::binary_search(active.begin(), active.end(), trace->focus);
    const Cell own = has_focus ? compute(u32(trace->focus)) : Cell{};
    op.operation->run(*this, op);
    if (has_focus) output(op.out[0], true).set(u32(trace->focus), own);
}

void Trace::slice(int memory, i64 offset) {
    auto end_of = [&](std::size_t node) {
        return node + 1 < nodes.size() ? nodes[node + 1].first_edge : closed;
    };
    std::vector<u32> numbers(nodes.size());  // first whether it is kept, then as which node
    std::size_t root = nodes.size() - 1;
    for (; root; --root) {
        const Node& node = nodes[root];
        if (node.is_store && node.memory == memory && node.offset <= offset &&
            offset < node.offset + bytes_of(Type(node.type)))
            break;
    }
    numbers[root] = 1;
    for (std::size_t node = root; node; --node)
        for (u32 at = nodes[node].first_edge; numbers[node] && at < end_of(node); ++at)
            numbers[edges[at]] = 1;
    u32 kept = 1, kept_edges = 0;
    for (std::size_t node = 1; node <= root; ++node) {
        if (!numbers[node]) continue;
        const u32 first = nodes[node].first_edge, end = end_of(node);
        nodes[kept] = nodes[node];
        nodes[kept].first_edge = kept_edges;
        numbers[node] = kept++;
        for (u32 at = first; at < end; ++at, ++kept_edges)
            edges[kept_edges] = numbers[edges[at]], addresses[kept_edges] = addresses[at];
    }
    nodes.resize(kept), edges.resize(kept_edges), addresses.resize(kept_edges);
    closed = kept_edges;
}

}  // namespace interpreter
