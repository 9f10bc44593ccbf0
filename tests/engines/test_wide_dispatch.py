"""All that a Dispatch can say, executed by lavapipe under the validation layer."""

import struct

import msgspec
import numpy as np
import pytest

from coopcheck.base.workers.pool import run_task
from coopcheck.engines.engine import RefusalError, ValidationError
from coopcheck.engines.vulkan.routes import fits_kompute
from coopcheck.engines.vulkan.session import Session, open_session
from coopcheck.engines.vulkan.survey import choose, find_targets
from coopcheck.model.dispatch import NULL, PUSH, Binding, Dispatch, Image, Pointer
from coopcheck.model.jobs import Shader
from coopcheck.model.limits import first_obstacle
from coopcheck.spirv.tools import installed
from tests.support import with_tests_importable

PRELUDE = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_KHR_shader_subgroup_basic : require
"""
OUT = "layout(binding = 0) buffer Out { uint y[]; };"


def words(*values):
    return np.array(values, "<u4").tobytes()


def at(binding, buffer, **more):
    return Binding(binding=binding, buffer=buffer, **more)


def image(view, *extent, format="R32_UINT"):
    return Image(format=format, view=view, extent=extent)


# Each is a shader, its dispatch, and the words that must come back.
SAMPLES = {
    "sets, arrays and uniforms": (
        OUT + "layout(set = 2, binding = 5) buffer In { uint x; } ins[3];"
        "layout(set = 2, binding = 1) uniform U { uint scale; };"
        "void main() { y[0] = ins[0].x * scale; y[1] = ins[2].x; }",
        {
            "buffers": (words(3), words(4), words(10, 0, 0, 0), words(0, 0)),
            "bindings": (
                at(0, 3),
                at(5, 0, set=2),
                at(5, 1, set=2, element=2),
                at(1, 2, set=2, kind="uniform"),
            ),
        },
        [30, 4],
    ),
    "aliased ranges": (
        OUT + "layout(binding = 1) buffer In { uint x[]; };"
        "void main() { y[0] = x[0] + 1; y[1] = x.length(); }",
        {
            "buffers": (words(*range(70)),),
            "bindings": (at(0, 0), at(1, 0, offset=256, size=12)),
        },
        [65, 3, *range(2, 70)],
    ),
    "a null descriptor, and robustBufferAccess2": (
        OUT + "layout(binding = 1) buffer N { uint none[]; };"
        "layout(binding = 2) buffer In { uint x[]; };"
        "void main() { y[0] = none[0]; y[1] = x[1]; y[2] = x[2]; }",
        {
            "buffers": (words(5, 6, 7), words(9, 9, 9)),
            "bindings": (at(0, 1), at(1, NULL), at(2, 0, size=8)),
            "robust": True,
            "features": ("robustBufferAccess", "robustBufferAccess2"),
        },
        [0, 6, 0],
    ),
    "bytes, and constants of any width": (
        OUT + "layout(push_constant) uniform P { uint16_t p; uint8_t q; };"
        "layout(constant_id = 7) const uint8_t a = uint8_t(0);"
        "layout(constant_id = 2) const uint64_t b = 0ul;"
        "layout(constant_id = 3) const bool c = false;"
        "void main() { y[0] = p + q; y[1] = a; y[2] = uint(b >> 32); y[3] = c ? 1 : 0; }",
        {
            "buffers": (bytes(16),),
            "push": struct.pack("<HB", 1000, 7),
            "constants": (b"\x09", struct.pack("<Q", 11 << 32), 1),
            "constant_ids": (7, 2, 3),
        },
        [1007, 9, 11, 1],
    ),
    "pointers in push constants and in buffers": (
        "layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint x; };"
        "layout(buffer_reference, buffer_reference_align = 8) buffer Node { Word to; uint y; };"
        "layout(push_constant) uniform P { Node node; uint add; };"
        "void main() { node.y = node.to.x + add; }",
        {
            "buffers": (words(1, 20), words(77, 88, 0)),
            "bindings": (),
            "push": (0, 0, 3),
            "pointers": (
                Pointer(holder=PUSH, at=0, target=1),
                Pointer(holder=1, at=0, target=0, offset=4),
            ),
        },
        [77, 88, 23],
    ),
    "a base group, another entry point, and a partial subgroup": (
        OUT + "layout(local_size_x = 3) in;"
        "void main() { if (gl_LocalInvocationIndex == 0) y[gl_WorkGroupID.x] = gl_SubgroupSize; }",
        {
            "buffers": (bytes(16),),
            "groups": (2, 1, 1),
            "base_group": (1, 0, 0),
            "entry": "kernel",
            "full_subgroups": False,
        },
        [0, "size", "size", 0],
    ),
    "no workgroups": (
        OUT + "void main() { y[0] = 1; }",
        {"buffers": (words(5),), "groups": (0, 1, 1)},
        [5],
    ),
    "extensions that only this shader needs": (
        "#extension GL_EXT_shader_atomic_float : require\n"
        "#extension GL_EXT_shared_memory_block : require\n"
        "layout(local_size_x = 4) in; layout(binding = 0) buffer Out { float y; };"
        "shared A { uint bits[4]; }; shared B { float values[4]; };"
        "void main() { uint i = gl_LocalInvocationIndex; bits[i] = 0x3F000000u; barrier();"
        "  atomicAdd(y, values[3 - i]); }",
        {"buffers": (words(0),)},
        [0x40000000],
    ),
    "texel buffers and images": (
        "layout(binding = 0, r32ui) uniform uimage2DArray y;"
        "layout(binding = 1) uniform usamplerBuffer a;"
        "layout(binding = 2, r32ui) uniform uimageBuffer b;"
        "layout(binding = 3) uniform usampler2D c;"
        "layout(binding = 4) uniform utexture3D d; layout(binding = 5) uniform sampler s;"
        "void main() {"
        "  imageStore(y, ivec3(1, 0, 0), texelFetch(a, 1) + imageLoad(b, 2));"
        "  imageStore(y, ivec3(0, 0, 1), textureLod(c, vec2(0.1, 0.9), 0).gggg);"
        "  imageStore(y, ivec3(1, 0, 1), textureLod(usampler3D(d, s), vec3(0, 0, 2), 0)); }",
        {
            "buffers": (words(1, 2, 0x0705, 4), words(50, 51, 52, 53, 54)),
            "bindings": (
                at(0, 1, kind="storage-image", offset=4, image=image("2d-array", 2, 1, 2)),
                at(1, 0, kind="uniform-texels", image=image("buffer", 4, 1, 1)),
                at(2, 0, kind="storage-texels", image=image("buffer", 4, 1, 1)),
                at(3, 0, kind="combined-image", image=image("2d", 2, 2, 1, format="R8G8B8A8_UINT")),
                at(4, 0, kind="sampled-image", image=image("3d", 1, 1, 4)),
                at(5, NULL, kind="sampler"),
            ),
        },
        [50, 51, 0x0707, 7, 4],
    ),
    "a format that the device lacks": (
        "layout(binding = 0) writeonly uniform image2D y;"
        "void main() { imageStore(y, ivec2(0), vec4(0)); }",
        {
            "buffers": (bytes(24),),
            "bindings": (
                at(
                    0,
                    0,
                    kind="storage-image",
                    image=image("2d", 1, 1, 1, format="R64G64B64_SFLOAT"),
                ),
            ),
        },
        "the device has no storage-image of 1x1x1 texels in R64G64B64_SFLOAT",
    ),
}


def run_samples(announce, request):
    setup, folder = request
    session, answers = open_session(setup, announce), {}
    for number, (name, (source, fields, _)) in enumerate(SAMPLES.items()):
        (path := folder / f"{number}.comp").write_text(PRELUDE + source)
        spirv = session.compile(Shader(str(path)))
        if entry := fields.get("entry"):
            text = installed().disassemble(spirv)
            spirv = installed().assemble(text.replace('"main"', f'"{entry}"'))
        dispatch = Dispatch(**{"spirv": spirv, "push": (), "groups": (1, 1, 1), **fields})
        try:
            answers[name] = first_obstacle(dispatch, setup.info) or session.run(dispatch, name)
        except (RefusalError, ValidationError) as error:
            answers[name] = str(error)
    return answers


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    target = choose(find_targets(print, validate=True, selector="lavapipe"), "lavapipe")
    request = (target.setup, tmp_path_factory.mktemp("shaders"))
    return run_task(run_samples, request, with_tests_importable(target.launch), 120)


def test_every_field_reaches_the_driver(answers, lavapipe):
    def shown(answer):
        return answer if isinstance(answer, str) else np.frombuffer(answer, "<u4").tolist()

    size = lavapipe.setup.info.subgroup_size
    for name, (_, _, wanted) in SAMPLES.items():
        wanted = wanted if isinstance(wanted, str) else [size if w == "size" else w for w in wanted]
        assert shown(answers[name]) == wanted, name


def run_in_two_sessions(announce, request):
    setup, path = request
    outputs = []
    for value in (1, 2):
        session = Session(setup, announce)
        spirv = session.compile(Shader(str(path)))
        dispatch = Dispatch(spirv=spirv, buffers=(words(0),), push=(value,), groups=(1, 1, 1))
        outputs.append(session.run(dispatch, ""))
    return outputs


def test_a_second_session_in_one_process_works_too(lavapipe, tmp_path):
    source = OUT + "layout(push_constant) uniform P { uint x; }; void main() { y[0] = x; }"
    (path := tmp_path / "copy.comp").write_text(PRELUDE + source)
    launch = with_tests_importable(lavapipe.launch)
    assert run_task(run_in_two_sessions, (lavapipe.setup, path), launch, 120) == [
        words(1),
        words(2),
    ]


def test_the_released_fields_still_go_through_kompute():
    plain = Dispatch(spirv=b"", buffers=(b"a",), push=(1,), groups=(1, 1, 1), addresses=(0,))
    assert fits_kompute(msgspec.structs.replace(plain, robust=True, constants=(1,)))
    assert not fits_kompute(msgspec.structs.replace(plain, entry="other"))
