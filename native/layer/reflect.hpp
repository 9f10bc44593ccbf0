// What an entry point touches. A set may hold stale descriptors where the shader does not look.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

struct Use {
    bool may_read = false, may_write = false;
    std::set<std::string> scalars;  // the types in it: f16, bf16, f32, f64, or "other"
};

struct Interface {
    std::map<std::pair<uint32_t, uint32_t>, Use> bindings;  // by set and binding, those in use
    bool follows_addresses = false;
    std::string title;  // the name of its function, or else of its source file, if it has kept them
};

Interface reflect(const std::vector<uint32_t>& spirv, const std::string& entry);
