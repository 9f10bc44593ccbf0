// Python bindings; harness/_native.pyi has their types. Calls that can hang release the GIL, so
// that a worker still notices when its parent has gone.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "describe.hpp"
#include "instance.hpp"
#include "pipeline.hpp"

namespace nb = nanobind;

namespace {

void create_pipeline_from_bytes(Pipeline* self, Device& device, const nb::bytes& spirv,
                                const std::vector<uint32_t>& constants, size_t buffer_count,
                                size_t push_words, uint32_t subgroup_size,
                                const std::vector<uint32_t>& constant_ids, const nb::bytes& cached) {
    std::vector<uint32_t> words(spirv.size() / sizeof(uint32_t));
    std::memcpy(words.data(), spirv.data(), words.size() * sizeof(uint32_t));
    std::string cache(cached.c_str(), cached.size());
    const nb::gil_scoped_release release;
    new (self) Pipeline(device, words, constants, buffer_count, push_words, subgroup_size,
                        constant_ids, std::move(cache));
}

nb::bytes dispatch_bytes(Pipeline& pipeline, const std::vector<nb::bytes>& buffers,
                         const std::vector<uint32_t>& push, const std::vector<size_t>& addresses,
                         const kp::Workgroup& groups, std::vector<size_t> outputs,
                         uint32_t timed_repeats) {
    std::vector<std::string_view> contents;
    for (const auto& buffer : buffers) contents.emplace_back(buffer.c_str(), buffer.size());
    if (outputs.empty()) outputs = {buffers.size() - 1};
    Tensors tensors;
    {
        const nb::gil_scoped_release release;
        tensors = pipeline.dispatch(contents, push, addresses, groups, outputs, timed_repeats);
    }
    nb::list parts;
    for (const auto binding : outputs)
        parts.append(nb::bytes(tensors[binding]->rawData(), contents[binding].size()));
    return nb::cast<nb::bytes>(nb::bytes("").attr("join")(parts));
}

}  // namespace

NB_MODULE(_native, module) {
    using Unlocked = nb::call_guard<nb::gil_scoped_release>;

    nb::set_leak_warnings(false);  // the instance and the device outlive Python on purpose
    nb::exception<vk::SystemError>(module, "VulkanError", PyExc_RuntimeError);

    nb::class_<vk::PhysicalDevice>(module, "PhysicalDevice").def("describe", describe);

    nb::class_<Instance>(module, "Instance")
        .def(nb::init<const std::string&, bool>(), Unlocked())
        .def("physical_devices", &Instance::physical_devices, Unlocked())
        .def("take_messages", &Instance::take_messages);

    nb::class_<Device>(module, "Device")
        .def(nb::init<vk::PhysicalDevice, hooks::FailureHandler, bool>(), nb::arg(), nb::arg(),
             nb::arg() = false, Unlocked());

    nb::class_<Pipeline>(module, "Pipeline")
        .def("__init__", create_pipeline_from_bytes, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg() = nb::tuple(), nb::arg() = nb::bytes(""),
             nb::keep_alive<1, 2>())
        .def("dispatch", dispatch_bytes, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg() = nb::tuple(), nb::arg() = 0)
        .def_prop_ro("cache", [](Pipeline& self) { return nb::bytes(self.cache.data(), self.cache.size()); })
        .def_ro("seconds", &Pipeline::seconds);
}
