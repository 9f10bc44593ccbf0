"""What decorations and memory operands say of an access: its privacy, aliasing and precision."""

from collections.abc import Sequence

from coopcheck.engines.interpreter.lowering.context import Context, Traits
from coopcheck.engines.interpreter.lowering.emitter import PRIVATE, REFERENCE_SHIFT
from coopcheck.spirv.module import Instruction, Module


def _has(module: Module, id: str, names: Sequence[str], member: int | None = None) -> bool:
    return any(module.decoration(id, name, member) is not None for name in names)


def decorated(module: Module, traits: Traits, id: str, member: int | None = None) -> Traits:
    """With what a variable, or a member of a structure, adds to them."""
    if not traits.is_buffer:
        return traits
    return traits._replace(
        is_coherent=traits.is_coherent or _has(module, id, ("Coherent", "Volatile"), member),
        is_relaxed=traits.is_relaxed or _has(module, id, ("RelaxedPrecision",), member),
        binding=0 if _has(module, id, ("Aliased",), member) else traits.binding,
    )


def traits_of_variable(context: Context, variable: Instruction) -> Traits:
    module, numbers = context.module, context.binding_numbers
    if variable.args[0] not in ("StorageBuffer", "Uniform"):
        return Traits()
    key = module.number(variable.result, "DescriptorSet"), module.number(variable.result, "Binding")
    number = numbers.setdefault(key, len(numbers) + 1)
    traits = Traits(is_buffer=True, binding=number if number < PRIVATE else 0)
    return decorated(module, traits, variable.result)


def reference_flags(traits: Traits, options: Sequence[str]) -> int:
    """The Vulkan memory model has a memory operand where the older one has a decoration."""
    is_shared = traits.is_coherent or any("NonPrivatePointer" in word for word in options)
    privacy = PRIVATE if traits.is_buffer and not is_shared else 0
    return (traits.binding | privacy) << REFERENCE_SHIFT
