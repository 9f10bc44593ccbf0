"""Nothing is dispatched that a device's features or limits forbid."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from coopcheck.engines.shader import module_of
from coopcheck.engines.stand_ins import stand_in
from coopcheck.engines.vulkan import features
from coopcheck.lint.support import unsupported
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.dispatch import NULL, Binding, Dispatch, Pointer, required_features
from coopcheck.model.jobs import Shader
from coopcheck.model.limits import first_obstacle
from tests.whole_recording import recorded_device

FLOATS = (
    "#extension GL_EXT_shader_atomic_float : require\nlayout(binding = 0) buffer B { float y; };"
)
WORDS = "layout(binding = 0) buffer B { uint y; };"
PLAIN = WORDS + "void main() { y = 1; }"
ARITHMETIC = "#extension GL_KHR_shader_subgroup_arithmetic : require\n" + WORDS
MALI, INTEL, RADV = stand_in("mali"), stand_in("intel"), stand_in("radv")


@pytest.fixture
def dispatch_of(compiler, tmp_path):
    def compiled(source, **fields):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.comp").write_text(
            f"#version 460\n{source}"
        )
        usual = {"buffers": (bytes(1024),), "push": (), "groups": (1, 1, 1)}
        return Dispatch(spirv=compiler.compile(Shader(str(path))), **usual | fields)

    return compiled


def objections(dispatch, device):
    found = unsupported(*module_of(dispatch), dispatch.spirv, device, dispatch)
    return " | ".join({*(each.text for each in found), first_obstacle(dispatch, device) or ""})


def sized(*size):
    axes = ", ".join(f"local_size_{axis} = {n}" for axis, n in zip("xyz", size, strict=False))
    return f"layout({axes}) in;" + PLAIN


def without(device, name):
    return replace(device, properties=tuple(each for each in device.properties if each != name))


def limited(device, **limits):
    return replace(device, limits=device.limits | limits)


def one(**fields):
    return {"bindings": (Binding(**{"binding": 0, "buffer": 0} | fields),)}


FLUSHING = (
    "#extension GL_EXT_spirv_intrinsics : require\n"
    "spirv_execution_mode(capabilities = [4465], 4460, 16);" + PLAIN
)
# A shader, its dispatch, a device that refuses it, why, and a device that takes it.
REFUSALS = [
    (FLOATS + "void main() { atomicAdd(y, 1.0); }", {}, MALI, "Float32AtomicAdd", RADV),
    (
        FLOATS + "shared float s; void main() { s = 0; y = atomicAdd(s, 1.0); }",
        {},
        INTEL,  # has the capability, but only for buffers and images
        "lacks shaderSharedFloat32AtomicAdd",
        RADV,
    ),
    (
        "#extension GL_EXT_shader_atomic_int64 : require\n"
        "#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require\n"
        "shared uint64_t s;" + WORDS + "void main() { y = uint(atomicAdd(s, 1ul)); }",
        {},
        INTEL,
        "lacks shaderSharedInt64Atomics",
        MALI,
    ),
    (
        ARITHMETIC + "void main() { y = subgroupAdd(y); }",
        {},
        without(MALI, "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"),
        "lacks VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
        MALI,
    ),
    (FLUSHING, {}, INTEL, "lacks shaderDenormFlushToZeroFloat16", RADV),
    (sized(48), {"subgroup_size": 32}, INTEL, "48, not a multiple of the subgroup size 32", None),
    (sized(48), {"full_subgroups": True}, RADV, "48, not a multiple of the subgroup size 64", MALI),
    (
        sized(1024),
        {"subgroup_size": 16},
        limited(INTEL, maxComputeWorkgroupSubgroups=56),
        "64 subgroups of 16 exceed the device's maxComputeWorkgroupSubgroups of 56",
        INTEL,
    ),
    (sized(1, 1, 64), {}, limited(MALI, maxComputeWorkGroupSizeZ=32), "GroupSizeZ", MALI),
    (PLAIN, {"push": bytes(129)}, replace(MALI, max_push_bytes=128), "132 bytes exceed", MALI),
    (
        PLAIN,
        one(offset=4),
        MALI,
        "offset 4 of binding 0 is not a multiple of the device's min",
        RADV,
    ),
    (PLAIN, one(offset=512, size=1024), RADV, "reaches past the end", None),
    (PLAIN, one(element=64), MALI, "65 descriptors exceed", RADV),
    (PLAIN, one(buffer=NULL), replace(MALI, features={}), "lacks nullDescriptor", MALI),
    (PLAIN, one(binding=1), RADV, "binding 0 of set 0 has 0 of the shader's 1", None),
    (PLAIN.replace("binding", "set = 4, binding"), one(set=4), MALI, "5 descriptor sets", RADV),
    (PLAIN, {"pointers": (Pointer(holder=0, at=1020, target=0),)}, RADV, "1,020 lies out", None),
    (PLAIN, {"base_group": (65535, 0, 0)}, MALI, "maxComputeWorkGroupCount", RADV),
    (
        "layout(binding = 0) uniform U { uint x; }; shared uint s; void main() { s = x; }",
        {"buffers": (bytes(2**17),), **one(kind="uniform")},
        MALI,
        "maxUniformBufferRange of 65,536",
        RADV,
    ),
]


@pytest.mark.parametrize(("source", "fields", "device", "reason", "other"), REFUSALS)
def test_an_illegal_dispatch_is_refused(source, fields, device, reason, other, dispatch_of):
    dispatch = dispatch_of(source, **fields)
    assert reason in objections(dispatch, device)
    assert not other or objections(dispatch, other) == ""


def test_a_device_from_an_old_file_is_held_to_what_it_states(dispatch_of):
    fields = msgspec.to_builtins(recorded_device())
    stated = {k: v for k, v in fields.items() if k not in ("extensions", "properties", "limits")}
    old = msgspec.json.decode(json.dumps(stated), type=DeviceInfo)
    dispatch = dispatch_of(ARITHMETIC + "void main() { y = uint(subgroupAdd(double(y))); }")
    assert objections(dispatch, old) == ""
    lacking = replace(old, features=old.features | {"shaderFloat64": False})
    assert objections(dispatch, lacking) == "the device lacks shaderFloat64"


def test_newer_extensions_are_enabled_only_for_a_shader_that_needs_them(dispatch_of):
    source = (
        "#extension GL_KHR_cooperative_matrix : require\n"
        "#extension GL_KHR_memory_scope_semantics : require\n"
        "#extension GL_EXT_cooperative_matrix_maintenance1 : require\n"
        "layout(local_size_x = 64) in; layout(binding = 0) buffer B { float y[]; };"
        "float f(const in uint r, const in uint c, const in float x) { return r; }"
        "void main() { coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> m;"
        "  coopMatLoad(m, y, 0, 16, 0); coopMatPerElementEXT(m, m, f);"
        "  coopMatStore(m, y, 0, 16, 0); }"
    )
    dispatch, extension = dispatch_of(source), "VK_EXT_cooperative_matrix_maintenance1"
    assert objections(dispatch, RADV) == ""
    assert f"lacks {extension}" in objections(dispatch, INTEL)
    enabled = features.for_dispatch(dispatch, RADV)
    assert extension in enabled.extensions
    assert "cooperativeMatrixPerElementOperationsEXT" in enabled.features
    assert features.for_dispatch(dispatch_of(PLAIN), RADV) == features.usual(RADV)
    assert extension not in features.usual(RADV).extensions


def test_robustness_is_on_only_where_the_dispatch_says(dispatch_of):
    def robustness(**fields):
        enabled = features.for_dispatch(dispatch_of(PLAIN, **fields), RADV).features
        return [name for name in enabled if name.startswith("robust")]

    both = ["robustBufferAccess", "robustBufferAccess2"]
    assert robustness() == robustness(features=tuple(both)) == []
    assert robustness(robust=True) == both[:1]
    assert robustness(robust=True, features=tuple(both)) == both


def test_a_capability_is_not_matched_by_its_prefix(dispatch_of):
    spirv = dispatch_of(REFUSALS[2][0]).spirv
    assert required_features(spirv) == ["shaderBufferInt64Atomics", "shaderInt64"]
