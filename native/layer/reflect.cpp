#include "reflect.hpp"

#include <algorithm>
#include <set>
#include <spirv_enums.hpp>
#include <unordered_map>

namespace {

using namespace spv;

constexpr uint32_t HEADER_WORDS = 5;
constexpr uint32_t FIRST_OF_EXTENSIONS = 4096;  // opcodes from here on belong to extensions

// Reads 0 past its end, since the module may be malformed.
struct Words {
    const uint32_t* words;
    uint32_t count;
    uint32_t operator[](uint32_t i) const { return i < count ? words[i] : 0; }
    uint32_t opcode() const { return words[0] & 0xFFFF; }
    std::string text(uint32_t from) const {
        const auto* begin = reinterpret_cast<const char*>(words + std::min(from, count));
        return {begin, std::find(begin, reinterpret_cast<const char*>(words + count), 0)};
    }
};

struct Id {
    uint32_t type = 0, inner = 0, storage = 0, members = 0, set = 0;
    int64_t binding = -1;
    std::string text;
    bool is_type = false, holds_address = false, makes_address = false;
    std::set<uint32_t> decorations, uses;
    std::map<uint32_t, uint32_t> decorated_members;  // how many have each decoration
    std::set<std::string> scalars{"other"};
};

// The operands that can be a variable or a function, as opposed to a literal that looks like one.
std::pair<uint32_t, uint32_t> operands_of_interest(const Words& each) {
    const uint32_t op = each.opcode();
    if (op == OpStore || op == OpCopyMemory || op == OpCopyMemorySized) return {1, 3};
    if (op == OpLoad || op == OpImageTexelPointer || op == OpCopyObject) return {3, 4};
    if (op >= OpAccessChain && op <= OpInBoundsPtrAccessChain) return {3, 4};
    if (op == OpFunctionCall || op == OpSelect || op == OpPhi) return {3, each.count};
    return {1, op >= FIRST_OF_EXTENSIONS ? each.count : 1};
}

class Reflection {
public:
    Reflection(const std::vector<uint32_t>& spirv, const std::string& entry) {
        for (size_t at = HEADER_WORDS; at < spirv.size();) {
            const Words each{&spirv[at], spirv[at] >> 16};
            if (!each.count || at + each.count > spirv.size()) break;
            at += each.count;
            if (each.opcode() == OpFunction) function_ = each[2];
            if (each.opcode() == OpEntryPoint && each[1] == ExecutionModelGLCompute &&
                each.text(3) == entry)
                entry_ = each[2];
            function_ ? read_code(each) : read_declaration(each);
        }
    }

    Interface result() {
        Interface found;
        found.title = ids_[entry_].text;
        if (found.title.empty() || found.title == "main")
            found.title = source_.substr(source_.find_last_of("/\\") + 1);
        std::set<uint32_t> seen{entry_};
        for (std::vector<uint32_t> waiting{entry_}; !waiting.empty();) {
            const Id& id = ids_[waiting.back()];
            waiting.pop_back();
            found.follows_addresses |= id.makes_address;
            if (id.binding >= 0) add_use(id, found.bindings[{id.set, uint32_t(id.binding)}]);
            for (const uint32_t used : id.uses)
                if (seen.insert(used).second) waiting.push_back(used);
        }
        return found;
    }

private:
    void read_declaration(const Words& each) {
        const uint32_t op = each.opcode();
        if (op == OpVariable) ids_[each[2]].type = each[1];
        if (op == OpSource && source_.empty()) source_ = ids_[each[3]].text;
        Id& id = ids_[each[1]];
        if (op == OpName || op == OpString) id.text = each.text(2);
        id.is_type |= (op >= OpTypeVoid && op <= OpTypeForwardPointer);
        if (op == OpDecorate) {
            if (each[2] == DecorationBinding) id.binding = each[3];
            if (each[2] == DecorationDescriptorSet) id.set = each[3];
            id.decorations.insert(each[2]);
        } else if (op == OpMemberDecorate) {
            ++id.decorated_members[each[3]];
        } else if (op == OpTypeFloat && each[2] >= 16) {
            id.scalars = {(each.count > 3 ? "bf" : "f") + std::to_string(each[2])};
        } else if (op == OpTypeVector || op == OpTypeMatrix) {
            id.scalars = ids_[each[2]].scalars;
        } else if (op == OpTypePointer || op == OpTypeForwardPointer ||
                   op == OpTypeUntypedPointerKHR) {
            id.is_type = true, id.storage = each[2], id.inner = each[3];
            id.holds_address = id.storage == StorageClassPhysicalStorageBuffer;
        } else if (op == OpTypeArray || op == OpTypeRuntimeArray) {
            id.inner = each[2], id.holds_address = ids_[each[2]].holds_address;
            id.scalars = ids_[each[2]].scalars;
        } else if (op == OpTypeStruct) {
            id.members = each.count - 2;
            std::set<std::string> scalars;
            for (uint32_t i = 2; i < each.count; ++i) {
                id.holds_address |= ids_[each[i]].holds_address;
                scalars.insert(ids_[each[i]].scalars.begin(), ids_[each[i]].scalars.end());
            }
            id.scalars = std::move(scalars);
        }
    }

    void read_code(const Words& each) {
        const uint32_t op = each.opcode();
        Id& function = ids_[function_];
        const auto [begin, end] = operands_of_interest(each);
        for (uint32_t i = begin; i < end; ++i) function.uses.insert(each[i]);
        const Id& type = ids_[each[1]];
        if (!type.is_type) return;
        ids_[each[2]].type = each[1];
        if (!type.holds_address) return;
        // A decode callback is handed a pointer, and casts it: that reaches no other memory.
        const Id& source = ids_[ids_[each[3]].type];
        function.makes_address |= op == OpConvertUToPtr ||
                                  (op == OpBitcast && !source.holds_address) ||
                                  (op == OpLoad && source.storage != StorageClassFunction &&
                                   source.storage != StorageClassPrivate);
    }

    void add_use(const Id& variable, Use& use) {
        Id* block = &ids_[variable.type];
        for (int depth = 0; block->inner && depth < 8; ++depth) block = &ids_[block->inner];
        const auto is = [&](uint32_t decoration) {
            return variable.decorations.count(decoration) ||
                   (block->members && block->decorated_members[decoration] == block->members);
        };
        use.may_read |= !is(DecorationNonReadable), use.may_write |= !is(DecorationNonWritable);
        use.scalars.insert(block->scalars.begin(), block->scalars.end());
    }

    std::unordered_map<uint32_t, Id> ids_;
    uint32_t entry_ = 0, function_ = 0;
    std::string source_;
};

}  // namespace

Interface reflect(const std::vector<uint32_t>& spirv, const std::string& entry) {
    return Reflection(spirv, entry).result();
}
