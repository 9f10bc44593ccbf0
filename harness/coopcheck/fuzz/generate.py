"""Draws random tensor layouts and views, with a bias towards edge cases.

It first draws what is fixed when a shader is compiled, and then values for run time, so that one
pipeline serves many layouts.
"""

from math import prod
from random import Random
from typing import get_args

from msgspec.structs import replace

from coopcheck.base.components import COMPONENTS
from coopcheck.cases.kinds.tensor import Tensor
from coopcheck.model.capabilities import DeviceInfo, Use
from coopcheck.numerics.addressing.access import CLAMP_MODES, MAX_RANK, Access, Axes, packed_strides

MAX_EXTENT = 2**14


def draw_template(rng: Random, device: DeviceInfo) -> Tensor:
    """A case in which only the types, and which setters are called, mean anything."""
    operation = rng.choice(["load"] * 4 + ["store"] * 3 + ["decode"] * 2 + ["probe"])
    rank = rng.choice([1, 2, 2, 2, 3, 3, 4, MAX_RANK])
    view = rng.choice(["none", "plain", "plain", "dims", "strides"])
    view_rank = rng.randint(1, MAX_RANK) if view in ("dims", "strides") else rank
    has_block = operation != "store" and rng.random() < (0.2 if operation == "load" else 0.8)
    use: Use = rng.choice(get_args(Use))
    advertised = {shape.operand(use)[0] for shape in device.shapes} & COMPONENTS.keys()
    component = COMPONENTS[rng.choice(sorted(advertised) or ["f16"])]

    def ones(count: int, called: bool = True) -> Axes | None:
        return (1,) * count if called else None

    return Tensor(
        operation=operation,  # type: ignore[arg-type]
        matrix=rng.choice([(32, 32)] * 6 + [(32, 64), (64, 32)]),
        dims=(1,) * rank,
        block=ones(rank, has_block),
        block_after_dims=has_block and rng.random() < 0.2,
        strides=ones(rank, rng.random() < 0.6),
        clamp=rng.choice(CLAMP_MODES),
        clamp_value=component.to_bits(rng.randint(1, 60)),
        permute=tuple(rng.sample(range(view_rank), view_rank)) if view != "none" else None,
        view_dims=ones(view_rank, view in ("dims", "strides")),
        view_strides=ones(view_rank, view == "strides"),
        clip=(0, 1, 0, 1) if view != "none" and rng.random() < 0.4 else None,
        element_offset=16 * rng.randint(0, 3),
        block_bytes=rng.choice([2, 4, 16, 18, 34, 144]) if operation in ("decode", "probe") else 16,
        type=component.name,  # type: ignore[arg-type]
        use=use,
        scope=rng.choice(["subgroup", "workgroup"]),
        parameters="constant" if rng.random() < 0.15 else "runtime",
    )


def draw_access(rng: Random, template: Access) -> Access:
    """Usually legal; the caller asks the rules."""
    elements = prod(template.matrix)
    aligned = rng.random() < 0.25  # drivers have separate code for well-aligned tensors
    span = _extents(rng, elements, template.rank)
    if template.rank == 2 and rng.random() < 0.5:
        span = template.matrix[::-1] if template.permute == (1, 0) else template.matrix
    dims, offset = zip(
        *(_axis(rng, s, template.clamp != "undefined", aligned) for s in span), strict=True
    )
    access = replace(template, dims=dims, offset=offset, span=span)

    if template.block:
        sizes = (rng.choice([1, 1, 2, 3, 4, 8, 32, max(1, dim), dim + 1]) for dim in dims)
        access = replace(access, block=tuple(sizes))
    if template.strides:
        access = replace(access, strides=_strides(rng, access, aligned))
    if template.view_dims:
        access = replace(access, view_dims=_extents(rng, elements, len(template.view_dims)))
    if template.view_strides:
        steps = packed_strides(access.view_extents)
        if rng.random() < 0.7:
            steps = tuple(rng.choice([step, step, step + 1, 2 * step, 1, 0]) for step in steps)
        access = replace(access, view_strides=steps)
    if template.clip:
        rows, columns = template.matrix
        access = replace(access, clip=(*_clip(rng, rows), *_clip(rng, columns)))
    return access


def _extents(rng: Random, elements: int, rank: int) -> Axes:
    """Their product is usually the matrix's size, and otherwise near it."""
    extents = [1] * rank
    for axis in rng.choices(range(rank), k=elements.bit_length() - 1):
        extents[axis] *= 2
    while rng.random() < 0.3:
        axis = rng.randrange(rank)
        extents[axis] = max(1, extents[axis] + rng.choice([-3, -1, 1, 1, 2, extents[axis] // -2]))
    return tuple(extents)


def _axis(rng: Random, span: int, may_overhang: bool, aligned: bool) -> tuple[int, int]:
    """A dimension and an offset."""
    unit = 8 if aligned and span >= 8 else 1
    before, after = unit * rng.choice([0, 0, 1, 2]), unit * rng.choice([0, 0, 1, 2])
    if not may_overhang or rng.random() < 0.4:
        return before + span + after, before
    dim = max(1, rng.choice([span + after, span - unit, span // 2, 2, 3, rng.randint(1, span)]))
    edges = [0, -unit, dim - span + unit, dim - unit, dim, -span, unit - span]
    return dim, rng.choice([*edges, rng.randint(-span, dim), rng.randint(-4 * span, 4 * span)])


def _strides(rng: Random, access: Access, aligned: bool) -> Axes:
    strides = [1 if aligned else rng.choice([1, 1, 1, 1, 2, 3, 0])]
    for blocks in access.grid[:0:-1]:
        least = strides[0] * blocks
        padded = -(-least // 8) * 8 if aligned else least + rng.choice([0, 0, 1, 3])
        strides.insert(0, padded)
    return tuple(strides)


def _clip(rng: Random, size: int) -> tuple[int, int]:
    start = rng.choice([0, 0, 0, 1, size // 2, size - 1, rng.randint(0, size)])
    lengths = [size, size - start, size - 1, size + 1, 1, rng.randint(0, size), 2**32 - 1 - start]
    return start, rng.choice(lengths)
