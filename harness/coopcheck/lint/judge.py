"""Holds one tensor load or store against the rules, as far as its operands are known.

The rules are those of SPV_NV_tensor_addressing and SPV_NV_cooperative_matrix2. Their wording is
in numerics/addressing/rules.py, which checks layouts that are wholly known. Here any size, stride
or offset may be None, for unknown. Each rule therefore yields a LintMessage if it is broken
whatever the unknown values are, a string if it depends on them, and nothing if it is kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import msgspec

from coopcheck.lint import fixes, reach
from coopcheck.lint.blocks import axes_read
from coopcheck.lint.finding import LintMessage, Severity
from coopcheck.lint.layouts import KnownLayout, KnownView, blocks_along, certain, shown
from coopcheck.numerics.addressing import rules
from coopcheck.numerics.addressing.access import NO_CLIP, U32_MAX, Access
from coopcheck.numerics.addressing.model import trace
from coopcheck.spirv.integers import signed
from coopcheck.spirv.matrices import TensorOperands, Transfer
from coopcheck.spirv.module import Module, Place

Outcome = LintMessage | str  # a string names what could not be decided


@dataclass(frozen=True)
class TensorUse:
    module: Module
    transfer: Transfer
    tensor: TensorOperands
    layout: KnownLayout
    view: KnownView | None

    def outcomes(self) -> list[Outcome]:
        """Reports only the first error, since the later rules assume that the earlier ones hold."""
        found: list[Outcome] = []
        for rule in (self._divisors, self._blocks, self._strides, self._range, self._block_axis):
            for outcome in rule():
                if isinstance(outcome, LintMessage) and outcome.severity == Severity.ERROR:
                    return [outcome]
                found.append(outcome)
        return found

    def block_fix(self) -> tuple[str, ...]:
        return fixes.block_size(self.module, self.transfer, self.layout)

    def _finding(self, place: Place | None, text: str, *fix: str) -> LintMessage:
        here = self.transfer.instruction.place
        context = [f"in the {self.transfer.verb} at {here}"] if place not in (None, here) else []
        return LintMessage(place or here, text, fix, context=tuple(context))

    def _stored_twice(self, text: str) -> LintMessage:
        found = self._finding(self.layout.span_place, text, fixes.whole_slice(self.transfer))
        return replace(found, rule="overlapping-store")

    def _divisors(self) -> Iterator[Outcome]:
        layout, view = self.layout, self.view
        if text := rules.zero_divisor("block size", shown(layout.block)):
            yield _by_itself(self._finding(layout.block_place, text, *self.block_fix()))
        if text := rules.zero_divisor("span", shown(layout.span)):
            is_sliced = layout.span_place != layout.dims_place
            fix = fixes.whole_slice(self.transfer) if is_sliced else fixes.dimensions(layout)
            yield replace(self._finding(layout.span_place, text, fix), is_local=is_sliced)
        remaps = self.tensor.clamp in ("edge", "repeat", "mirror") and not self.transfer.is_store
        if remaps and (text := rules.zero_divisor("dimensions", shown(layout.dims))):
            yield self._finding(layout.dims_place, text, fixes.dimensions(layout))
        extents = view.dims if view and self.tensor.view_has_dims else ()
        if view and (text := rules.zero_divisor("view dimensions", shown(extents))):
            sizes = ", ".join(f"size{axis}" for axis in range(len(extents)))
            yield self._finding(view.dims_place, text, f"setTensorViewDimensionsNV(view, {sizes})")
        top, height, left, width = (each or 0 for each in (view.clip if view else NO_CLIP))
        if (end := max(top + height, left + width)) > U32_MAX:
            fix = "setTensorViewClipNV with the numbers of rows and columns that are left"
            yield self._finding(None, rules.overflow("the end of the clip", end), fix)
        named = {"block size": layout.block, "span": layout.span, "view dimensions": extents}
        yield from (name for name, values in named.items() if None in values)

    def _blocks(self) -> Iterator[Outcome]:
        layout = self.layout
        if self.transfer.is_store and any(size and size > 1 for size in layout.block):
            text = rules.blocked_store(shown(layout.block))
            fix = fixes.setter("BlockSize", [1] * self.tensor.rank)
            yield _by_itself(self._finding(layout.block_place, text, fix))
        if vector := self.tensor.vector_decode:
            lanes = int(self.module.type_of(vector).args[1])
            if (size := layout.block[-1]) and size % lanes:
                text = (
                    f"{self.module.name(vector)} decodes {lanes} values at once, which does not "
                    f"divide the last axis of the block size {shown(layout.block)}"
                )
                yield self._finding(layout.block_place, text, "pass only the scalar function")
        if layout.block_after_dims and not layout.strides:
            yield from self._late_block()

    def _late_block(self) -> Iterator[Outcome]:
        layout = self.layout
        for axis in range(1, self.tensor.rank):
            was, now, dim = layout.block_at_dims[axis], layout.block[axis], layout.dims[axis]
            outer = zip(layout.dims[:axis], layout.block[:axis], strict=True)
            is_harmless = all(blocks_along(*each) == 1 for each in outer) or (
                blocks_along(dim, was) == (blocks_along(dim, now) or 0)
            )
            if is_harmless or (was and was == now):
                continue
            if not (was and now):
                yield "order of block size and dimensions"
                continue
            text = (
                f"block size {shown(layout.block)} is set after the dimensions, and no strides "
                f"afterwards: the strides still count blocks of {shown(layout.block_at_dims)}"
            )
            yield replace(
                self._finding(layout.block_place, text, fixes.ORDER),
                is_legal=True,
                rule="late-block-size",
            )

    def _strides(self) -> Iterator[Outcome]:
        layout, strides = self.layout, self.layout.strides or ()
        for axis in range(len(strides) - 1):
            outer, inner = strides[axis : axis + 2]
            count = blocks_along(layout.dims[axis + 1], layout.block[axis + 1])
            if outer is not None and inner is not None:
                least = inner * (1 if count is None else count)
                if outer < least:
                    text = rules.overlap(shown(strides), axis, least)
                    found = self._finding(layout.strides_place, text, *fixes.strides(layout))
                    # A stride of 0 is the usual way to load one row many times.
                    repeats_a_row = outer == 0 and not self.transfer.is_store
                    severity = Severity.WARNING if repeats_a_row else Severity.ERROR
                    yield replace(found, rule="overlapping-strides", severity=severity)
            elif outer == 1 and count != 1:
                text = (
                    f"strides {shown(strides)} overlap unless axis {axis + 1} has an extent of 1 "
                    "(to transpose or overlap, use a view)"
                )
                found = self._finding(layout.strides_place, text, *fixes.strides(layout))
                yield replace(found, severity=Severity.WARNING)
            if None in (outer, inner, count):
                yield "strides"

    def _range(self) -> Iterator[Outcome]:
        layout, clamp, is_store = self.layout, self.tensor.clamp, self.transfer.is_store
        is_strict = clamp == "undefined"
        is_whole = layout.dims_place and layout.span_place == layout.dims_place
        axes = [
            axis
            for axis, dim in enumerate(layout.dims)
            if is_strict or (clamp == "mirror" and not is_store and dim in (1, None))
        ]
        if not (access := reach.slice_of(self.transfer, layout, self.view)):
            if axes and not is_whole:
                yield "range"
            return
        for axis in axes:
            yield from self._range_on(access, axis, is_strict)
        if is_store:
            yield from self._shared_address(access)

    def _range_on(self, access: Access, axis: int, is_strict: bool) -> Iterator[Outcome]:
        if not (farthest := reach.farthest(access)):
            return
        dim, offset = self.layout.dims[axis], self.layout.offset[axis]
        start = signed(offset or 0, 32)
        is_outside = start < 0 or (dim is not None and start + farthest[axis] >= dim)
        if is_outside and (is_strict or dim):
            elements, coordinates = reach.landing(access)
            x = coordinates[axis] + start
            first = ((x < 0) | (x >= (U32_MAX if dim is None else dim))).argmax()
            element = divmod(int(elements[first]), self.transfer.matrix.columns)
            size = "?" if dim is None else dim
            text = rules.out_of_range(element, x[first], axis, size, self.tensor.clamp)
            if offset is None:
                text = f"no offset makes the slice fit; at offset 0, {text}"
            yield self._finding(self.layout.span_place, text, fixes.clamped(self.layout))
        elif None in (dim, offset):
            yield "range"

    def _shared_address(self, access: Access) -> Iterator[Outcome]:
        dims, offset = certain(self.layout.dims), certain(self.layout.offset)
        strides = certain(self.layout.strides or ())
        # This is the same for all of a loop's offsets, and so it is quick.
        repeats = _store_conflict(msgspec.structs.replace(access, dims=access.slice_span))
        if not (repeats or 0 in (strides or ())):
            return
        if dims and offset and strides is not None and max(dims) <= rules.I32_MAX:
            whole = {"dims": dims, "offset": tuple(signed(each, 32) for each in offset)}
            access = msgspec.structs.replace(access, strides=strides or None, **whole)
            if text := _store_conflict(access):
                yield self._stored_twice(text)
        elif repeats:
            text = (
                f"span {shown(self.layout.span)} gives several elements of the "
                f"{access.matrix[0]}x{access.matrix[1]} matrix one address: no winner is defined"
            )
            yield self._stored_twice(text)

    def _block_axis(self) -> Iterator[Outcome]:
        block = certain(self.layout.block)
        if not (self.tensor.decode and block and max(block) > 1):
            return
        read = axes_read(self.module, self.tensor.decode)
        if read and all(axis < len(block) and block[axis] == 1 for axis in read):
            text = (
                f"{self.module.name(self.tensor.decode)} reads only coordInBlock[{min(read)}], "
                f"which is always 0 with block size {block}"
            )
            found = self._finding(self.layout.block_place, text, *self.block_fix())
            yield replace(found, severity=Severity.WARNING)


def _by_itself(finding: LintMessage) -> LintMessage:
    return replace(finding, is_local=True)


@lru_cache(maxsize=256)
def _store_conflict(access: Access) -> str | None:
    access = msgspec.structs.replace(access, store=True, clamp="constant")
    if rules.broken_setter_rule(access):
        return None
    return rules.broken_element_rule([access], trace([access]))
