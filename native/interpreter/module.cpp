// harness._interpreter. Tables cross to Python as bytes, which numpy reads.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "machine.hpp"

namespace nb = nanobind;
using namespace interpreter;

namespace {

template <class T>
std::vector<T> vector_of(const nb::bytes& bytes) {
    std::vector<T> made(bytes.size() / sizeof(T));
    if (!made.empty()) std::memcpy(made.data(), bytes.c_str(), made.size() * sizeof(T));
    return made;
}

template <class T>
nb::bytes bytes_from(const std::vector<T>& items) {
    return nb::bytes(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
}

struct Stored {
    i64 offset;
    u64 bits;
    double error;
    i64 group;
    u32 site;
    u16 lane;
    u8 type, is_atomic;
};

// Floats that lie inexactly in an integer are listed as floats.
nb::bytes list_stored(const Machine& machine, std::size_t index, bool by_last_group) {
    const Memory& memory = machine.memories.at(index);
    std::vector<Stored> all;
    u32 time = 0;
    i64 group = 0;
    memory.each_stored(
        by_last_group ? machine.order.group_start() : 0, [&](i64 offset, const Word& word) {
            if (word.write.time != time)
                time = word.write.time, group = machine.order.group_at(time);
            const bool is_packed = !is_float(word.type) && word.cell.form && word.cell.error < OPEN;
            const Type type = is_packed ? word.cell.form : word.type;
            for (int at = 0; at < bytes_of(word.type); at += bytes_of(type)) {
                const Cell cell =
                    is_packed ? from_bits(slice(word.cell, bytes_of(word.type), at, bytes_of(type)),
                                          type, false)
                              : word.cell;
                all.push_back({offset + at, cell.bits, cell.error, group, word.write.site,
                               word.write.lane, type, word.write.manner >= Atomic});
            }
        });
    return bytes_from(all);
}

// Returns the bytes that the machine works on, which must outlive it: a copy, if it may store
// there.
nb::object add_memory(Machine& machine, const nb::bytes& contents, u64 address,
                      std::array<i64, 2> inside, std::array<i64, 2> watched, int word_bits,
                      bool is_input, bool is_shared, u32 declaration) {
    if (!machine.objects.empty()) throw std::invalid_argument("memories come before objects");
    const i64 size = i64(contents.size());
    nb::object own = contents;
    if (watched[0] < watched[1]) {
        own = nb::steal(PyBytes_FromStringAndSize(nullptr, Py_ssize_t(size)));
        if (!own.is_valid()) throw nb::python_error();
        std::memcpy(PyBytes_AsString(own.ptr()), contents.c_str(), contents.size());
    }
    Memory memory;
    memory.bytes = reinterpret_cast<u8*>(PyBytes_AsString(own.ptr()));
    memory.size = size, memory.address = address, memory.start = inside[0], memory.end = inside[1];
    memory.watched_start = watched[0], memory.watched_end = watched[1],
    memory.word_bits = word_bits;
    memory.is_input = is_input, memory.is_shared = is_shared, memory.declaration = declaration;
    memory.index = int(machine.memories.size()), memory.work = &machine.work;
    memory.prepare();
    machine.memories.push_back(std::move(memory));
    return own;
}

void add_object(Machine& machine, i64 index, i64 offset, i64 size, int robustness, bool is_uniform,
                bool is_frayed) {
    Object object{nullptr, 0, 0, Robustness(robustness), is_uniform, is_frayed};
    if (index >= 0) {
        object.memory = &machine.memories.at(std::size_t(index));
        object.offset = std::clamp<i64>(offset, 0, object.memory->size);
        object.size = std::clamp<i64>(size, 0, object.memory->size - object.offset);
    }
    machine.objects.push_back(object);
}

nb::list list_events(const Machine& machine) {
#define X(name) #name,
    static const char* const names[] = {EVENT_KINDS(X)};
#undef X
    nb::list all;
    for (const Event& event : machine.events)
        all.append(nb::make_tuple(names[int(event.kind)], event.site, event.group, event.lane,
                                  event.values));
    return all;
}

}  // namespace

NB_MODULE(_interpreter, module) {
    nb::exception<Refusal>(module, "Refusal");
    std::vector<std::string> names, types;
    for (const Operation& each : operations()) names.push_back(each.name);
    for (const Format& each : FORMATS) types.push_back(each.name);
    module.attr("OPERATIONS") = names;
    module.attr("TYPES") = types;

    nb::class_<Program>(module, "Program")
        .def("__init__", [](Program* self, const nb::bytes& code, const nb::bytes& constants,
                            const nb::bytes& variables, u32 registers, bool is_unrounded) {
            new (self) Program(vector_of<i64>(code), vector_of<i64>(constants),
                               vector_of<i64>(variables), registers, is_unrounded);
        });

    nb::class_<Machine>(module, "Machine")
        .def(
            "__init__",
            [](Machine* self, const Program& program, u32 lanes, u32 subgroup_size, u32 layout,
               bool has_robust_matrices) {
                new (self) Machine(program, {lanes, subgroup_size, layout, has_robust_matrices});
            },
            nb::keep_alive<1, 2>())
        .def("add_memory", add_memory)
        .def("add_object", add_object)
        .def("run_group", &Machine::run_group, nb::call_guard<nb::gil_scoped_release>())
        .def("start_trace", &Machine::start_trace)
        .def("slice_trace", [](Machine& self, int memory,
                               i64 offset) { self.trace.value().slice(memory, offset); })
        .def_ro("work", &Machine::work)
        .def("events", list_events)
        .def("stored", list_stored)
        .def("is_unsettled", [](const Machine& self,
                                std::size_t index) { return self.memories.at(index).is_unsettled; })
        .def("is_overrun", [](const Machine& self,
                              std::size_t object) { return self.objects.at(object).is_overrun; })
        .def("were_stored",
             [](const Machine& self, std::size_t index, const nb::bytes& offsets) {
                 std::vector<u8> answers;
                 for (i64 offset : vector_of<i64>(offsets))
                     answers.push_back(self.memories.at(index).was_stored(offset));
                 return bytes_from(answers);
             })
        .def("trace", [](const Machine& self) {
            const Trace& trace = self.trace.value();
            return nb::make_tuple(bytes_from(trace.nodes), bytes_from(trace.edges),
                                  bytes_from(trace.addresses), trace.closed);
        });
}
