"""The jobs of a bare load, whether its source is a tensor or a quantized matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from coopcheck.base.components import Component
from coopcheck.cases.jobs.under_test import under_test
from coopcheck.model import capabilities
from coopcheck.model.capabilities import DeviceInfo, Scope, Use
from coopcheck.model.jobs import Job, Missing, groups_over
from coopcheck.model.verdict import PathName

SOFTWARE_TILE = (8, 8)  # the workgroup of load/software.comp


@dataclass(frozen=True, kw_only=True)
class LoadJobs:
    device: DeviceInfo
    component: Component
    size: tuple[int, int]  # of each matrix in the output
    count: int = 1
    push: tuple[int, ...]
    defines: Mapping[str, object]
    includes: Mapping[str, str]  # with "source", the file that addresses an element by hand
    addresses: tuple[int, ...] = ()
    authored: str | None = None  # the author's replacement for the hardware shader

    def software(self, file: str = "load/software.comp") -> Job:
        return self._job(PathName.SOFTWARE, file, {}, SOFTWARE_TILE)

    def per_element(self, preferred: Use) -> Sequence[Job | Missing]:
        """Tiles the output with an advertised fragment, if one fits."""
        if reason := self.device.lacks(*capabilities.PER_ELEMENT):
            return [Missing(PathName.PER_ELEMENT, reason)]
        uses: tuple[Use, ...] = (preferred, *get_args(Use))
        fixed = [s for s in self.device.shapes if s.scope == "subgroup" and not s.flexible]
        for use, shape in ((use, shape) for use in uses for shape in fixed):
            name, rows, columns = shape.operand(use)
            if name == self.component.name and not self.size[0] % rows + self.size[1] % columns:
                file, defines = "load/per_element.comp", {"USE": glsl_use(use)}
                size = self.device.subgroup_size
                return [self._job(PathName.PER_ELEMENT, file, defines, (rows, columns), size)]
        return []

    def hardware(
        self,
        file: str,
        defines: Mapping[str, object],
        features: Sequence[str],
        tile: tuple[int, int],
        use: Use,
        scope: Scope,
    ) -> Job | Missing:
        """Runs at the largest workgroup size that the device offers for this matrix type."""
        scope_features = capabilities.WORKGROUP_SCOPE if scope == "workgroup" else ()
        if reason := self.device.lacks(*features, *scope_features):
            return Missing(PathName.HARDWARE, reason)
        sizes = self.device.workgroup_sizes(self.component.name, tile, use, scope)
        if not sizes:
            matrix = f"{tile[0]}x{tile[1]} {self.component.name} matrix of use {use}"
            return Missing(PathName.HARDWARE, f"no {matrix} is advertised at {scope} scope")
        defines = {**defines, "USE": glsl_use(use), "SCOPE": f"gl_Scope{scope.title()}"}
        return self._job(PathName.HARDWARE, file, defines, tile, max(sizes))

    def _job(
        self,
        path: PathName,
        file: str,
        defines: Mapping[str, object],
        tile: tuple[int, int],
        invocations: int = 0,
    ) -> Job:
        defines = {**self.component.defines(), **self.defines, **defines}
        own = self.authored if path == PathName.HARDWARE else None
        return Job(
            path=path,
            shader=under_test(own, file, defines, **self.includes),
            push=self.push,
            groups=groups_over(*self.size, tile, self.count),
            tile=tile,
            # A load has no third size: its columns serve as both N and K.
            constants=(invocations, *tile, tile[1]) if invocations else (),
            addresses=self.addresses,
            full_subgroups=bool(invocations),
        )


def glsl_use(use: Use) -> str:
    return f"gl_MatrixUse{use.title()}"
