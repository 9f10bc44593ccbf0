"""Turns bfloat16 into 16-bit integers, which every device has."""

import numpy as np

from harness.base.components import COMPONENTS
from harness.engines.twin.workshop import Workshop
from harness.spirv.module import Instruction
from harness.spirv.types import scalar_name

_CONVERSIONS = ("OpFConvert", "OpConvertFToU", "OpConvertFToS", "OpConvertSToF", "OpConvertUToF")


def lower_bfloat16(shop: Workshop) -> None:
    module = shop.module
    floats = (each for each in module.declarations if each.op == "OpTypeFloat")
    types = {each.result for each in floats if scalar_name(module, each.result) == "bf16"}
    if not types:
        return
    helpers = shop.functions("bfloat16", {})
    for function in list(module.functions.values()):
        body, shop.code = function.body, []
        for each in body:
            if each.op in _CONVERSIONS:
                _convert(shop, each, types, helpers)
            shop.code.append(each)
        function.body = shop.code
    for each in module.declarations:
        if each.op == "OpConstant" and each.type in types:
            text = each.args[0]
            with np.errstate(over="ignore"):
                value = float.fromhex(text) if "x" in text else float(text)
                each.args = [str(COMPONENTS["bf16"].to_bits(value))]
    for type in types:
        module[type].op, module[type].args = "OpTypeInt", ["16", "0"]


def _convert(shop: Workshop, each: Instruction, types: set[str], helpers: dict[str, str]) -> None:
    module, f32 = shop.module, shop.type("Float", 32)
    source, target = module[each.args[0]].type, each.type
    lanes = int(module[target].args[1]) if module[target].op == "OpTypeVector" else 0
    if lanes:
        source, target = module[source].args[0], module[target].args[0]
    if types.isdisjoint((source, target)):
        return

    def converted(value: str) -> str:
        if source in types:
            value = shop.call(helpers["widened"], value)
            is_done = scalar_name(module, target) == "f32"
            return value if is_done else shop.emit(each.op, target, value)
        if scalar_name(module, source) != "f32":
            value = shop.emit(each.op, f32, value)
        return shop.call(helpers["rounded"], value)

    parts = [shop.emit("OpCompositeExtract", source, each.args[0], i) for i in range(lanes)]
    each.args = [converted(part) for part in parts or each.args]
    each.op = "OpCompositeConstruct" if lanes else "OpCopyObject"
