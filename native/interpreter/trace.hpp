// The dataflow of one workgroup. harness/engines/interpreter/trace.py describes it.
#pragma once

#include <initializer_list>
#include <vector>

#include "program.hpp"

namespace interpreter {

struct Trace {
    struct Full {};
    struct Node {
        u64 bits;
        double error;
        i64 offset;
        std::int32_t memory;
        u32 site, target, first_edge;
        std::int16_t lane;
        u8 type, is_store;
    };

    // With a focus, what stays within any other invocation is left out.
    Trace(std::size_t limit, int focus) : limit(limit), focus(focus) {
        nodes.push_back({0, 0, -1, -1, 0, 0, 0, -1, None, 0});
    }

    // The edges of a node come before it. Node 0 stands for none.
    void edge(u32 source, bool is_address = false) {
        if (source) edges.push_back(source), addresses.push_back(is_address);
    }

    u32 add(u32 site, int lane, Type type, const Cell& cell, u32 target = 0) {
        if (nodes.size() >= limit || edges.size() >= 4 * limit) throw Full{};
        nodes.push_back(
            {cell.bits, cell.error, -1, -1, site, target, closed, std::int16_t(lane), type, 0});
        closed = u32(edges.size());
        return u32(nodes.size() - 1);
    }

    u32 add(const Op& op, u32 lane, const Cell& cell, u32 output, std::initializer_list<u32> data,
            u32 address = 0) {
        if (!wants(op, lane)) return edges.resize(closed), addresses.resize(closed), 0;
        for (u32 source : data) edge(source);
        edge(address, true);
        return add(op.site, int(lane), op.type, cell,
                   output < op.out.count ? op.registers[output] : 0);
    }

    bool wants(const Op& op, u32 lane) const {
        return focus < 0 || op.reaches_others || lane == u32(focus);
    }

    // Keeps only the last store to a place, and what it was computed from.
    void slice(int memory, i64 offset);

    std::size_t limit;
    int focus;
    u32 closed = 0;
    std::vector<Node> nodes;
    std::vector<u32> edges;
    std::vector<u8> addresses;
};

}  // namespace interpreter
