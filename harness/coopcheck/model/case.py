"""A case: one thing to check, with its id, its keys and the verdict that it should have."""

import zlib

import msgspec
from msgspec import Struct
from numpy.random import RandomState

from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.kind import Kind
from coopcheck.model.verdict import Verdict

FAMILIES = ("gemm", "spmm", "tensor", "decode", "ops", "reports", "capture")


class _Keywords(Struct, frozen=True, kw_only=True):
    """Keyword-only fields, which do not disturb the order of a subclass's positional ones."""

    is_built_in: bool = False  # so its shader is ours, even if it plays an author's


class Case(_Keywords, frozen=True):
    id: str
    parameters: Kind
    expect: Verdict | None = None
    source: str = ""  # file and line
    known_fault: str | None = None  # a driver's name and the start of its version

    def is_known_fault_of(self, device: DeviceInfo) -> bool:
        driver = f"{device.driver} {device.driver_version}.".lower()
        return bool(self.known_fault) and driver.startswith(f"{self.known_fault}.".lower())

    def rng(self, seed: int) -> RandomState:
        """Depends on the parameters, not the id, so a case keeps its data when it is copied."""
        stated = self.parameters.stated()
        for key in ("ignore", *self.parameters.not_data, *self.parameters.same_data):
            stated.pop(key, None)
        # Unlike Generator, RandomState promises the same stream in every numpy release.
        return RandomState([seed, zlib.crc32(msgspec.json.encode(stated, order="sorted"))])
