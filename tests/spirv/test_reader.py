"""The binary reader agrees with the disassembler, keeps the source, and forgives one rule only."""

import pytest

from coopcheck.base.errors import SourceError
from coopcheck.lint.structure import structural_findings
from coopcheck.model.jobs import Shader
from coopcheck.spirv import binary, reader
from coopcheck.spirv.interface import entry_point
from tests.whole_support import K_MAJOR, SHADERS, tools

UNUSUAL = r"""OpCapability Int64
%1 = OpExtInstImport "GLSL.std.450"
OpEntryPoint GLCompute %2 "two words \"quoted\" \\" %3
OpDecorate %3 LinkageAttributes "a b c" Export
%4 = OpTypeInt 64 1
%5 = OpConstant %4 -9223372036854775808
%6 = OpTypeInt 16 1
%7 = OpConstant %6 -2
%8 = OpTypeFloat 16
%9 = OpConstant %8 0x1.8p+0
%10 = OpTypeFloat 32
%11 = OpConstant %10 -0x1p+128
%12 = OpConstant %10 2.1479e-41
%13 = OpSpecConstantOp %4 IAdd %5 %5
%14 = OpExtInst %10 %1 Sqrt %11
%15 = OpLoad %4 %3 Volatile|Aligned 8
OpSwitch %15 %16 -1 %17 5000000000 %18"""


def as_text(spirv):
    lines = []
    for op, args, result, type in binary.decode(tools(), spirv):
        lines.append(" ".join(filter(None, [result and f"{result} =", op, type, *args])))
    return "\n".join(lines) + "\n"


def test_unusual_operands_are_spelt_as_the_disassembler_spells_them():
    spirv = tools().assemble(UNUSUAL)
    assert as_text(spirv) == tools().disassemble(spirv)


@pytest.mark.parametrize("file", [K_MAJOR, SHADERS / "subgroups.comp"])
def test_a_whole_shader_is_spelt_so_too(file, compiler):
    spirv = compiler.compile(Shader(str(file), debug=True))
    assert as_text(spirv) == tools().disassemble(spirv)


def test_the_embedded_source_is_kept_by_file_and_line(compiler, tmp_path):
    (tmp_path / "a.glsl").write_text("// one\n  float two() { return 2.0; }\n")
    padding = f"// {'x' * 300_000}"  # more than one instruction holds
    main = tmp_path / "a.comp"
    main.write_text(f'#version 460\n#include "a.glsl"\n{padding}\nvoid main() {{ two(); }}\n')
    module = reader.read(tools(), compiler.compile(Shader(str(main), debug=True)), "a")
    assert module.language == "GLSL"
    assert module.source_line(str(main), 4) == "void main() { two(); }"
    assert module.source_line(str(tmp_path / "a.glsl"), 2) == "float two() { return 2.0; }"
    assert module.source_line(str(main), 99) == module.source_line("other", 1) == ""


def test_a_source_with_renumbered_lines_is_not_kept(compiler, tmp_path):
    (main := tmp_path / "a.comp").write_text("#version 460\n#line 1\nvoid main() {}\n")
    assert not reader.read(tools(), compiler.compile(Shader(str(main), debug=True)), "a").sources


LAID_OUT = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpDecorate %own ArrayStride 4
OpDecorate %array ArrayStride 4
OpDecorate %block Block
OpMemberDecorate %block 0 Offset 0
OpDecorate %buffer Binding 0
OpDecorate %buffer DescriptorSet 0
%void = OpTypeVoid
%function = OpTypeFunction %void
%uint = OpTypeInt 32 0
%four = OpConstant %uint 4
%own = OpTypeArray %uint %four
%array = OpTypeArray %uint %four
%block = OpTypeStruct %array
%in_workgroup = OpTypePointer Workgroup SHARED
%shared = OpVariable %in_workgroup Workgroup
%in_buffer = OpTypePointer StorageBuffer %block
%buffer = OpVariable %in_buffer StorageBuffer
%main = OpFunction %void None %function
%start = OpLabel
OpReturn
OpFunctionEnd"""


def rules_broken(text):
    module = reader.read(tools(), tools().assemble(text), "a.spv")
    return [(e.rule, e.severity) for e in structural_findings(module, entry_point(module))]


@pytest.mark.parametrize("shared", ["%own", "%array"])
def test_a_stray_layout_is_a_warning(shared):
    assert rules_broken(LAID_OUT.replace("SHARED", shared)) == [("stray-layout", "warning")]


def test_a_module_without_one_gets_no_warning():
    assert rules_broken(LAID_OUT.replace("SHARED", "%uint")) == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Offset 0", "Offset 1", "aligned"),
        ("OpMemberDecorate %block 0 Offset 0", "", "Offset"),
        ("OpReturn", "%sum = OpFAdd %uint %four %four\nOpReturn", "FAdd"),
    ],
)
def test_a_stray_layout_hides_no_other_fault(old, new, said):
    with pytest.raises(SourceError, match=said):
        rules_broken(LAID_OUT.replace("SHARED", "%own").replace(old, new))
