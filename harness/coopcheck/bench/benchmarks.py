"""What to time on a device: each kernel at a size that suits it, in the tilings of the suite."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from msgspec.structs import replace

from coopcheck.base.errors import BadInputError, ParameterError
from coopcheck.base.resources import CASES
from coopcheck.cases.jobs.tuned_jobs import path_of
from coopcheck.cases.kinds.tuned import Tuned
from coopcheck.loading.cases import load_cases
from coopcheck.model.capabilities import DeviceInfo
from coopcheck.model.case import Case
from coopcheck.model.jobs import Missing
from coopcheck.model.kind import MAX_K, limit_product

Size = tuple[int, int, int]

# By the type of device and not by its speed, so that two runs on it can be compared.
SIZES: dict[str, dict[str, Size]] = {
    "DiscreteGpu": {"f16": (4096, 4096, 4096), "q4_k": (4096, 512, 14336)},
    "Cpu": {"f16": (256, 256, 256), "q4_k": (256, 64, 1024)},
}
OTHER_SIZES: dict[str, Size] = {"f16": (2048, 2048, 2048), "q4_k": (2048, 512, 4096)}
MIDDLE_TILE = 64 * 64  # a CPU tries tiles up to this, and a GPU from it
KERNELS = ("plain", "khr", "nv2", "nv2-subgroup")


@dataclass(frozen=True)
class Candidate:
    id: str
    parameters: Tuned

    @property
    def case(self) -> Case:
        return Case(self.id, self.parameters)


@dataclass(frozen=True)
class Benchmark:
    id: str
    example: Tuned  # stands for it in the results, if it has no candidate
    candidates: list[Candidate]
    missing: tuple[Missing, ...]  # why it has none

    @property
    def ids(self) -> list[str]:
        return [self.id, *(candidate.id for candidate in self.candidates)]


def benchmarks(
    device: DeviceInfo, patterns: Sequence[str] = (), size: Size | None = None
) -> list[Benchmark]:
    """Lists the benchmarks of one format next to each other, since they share their data."""
    tilings: dict[str, dict[str, Tuned]] = {}
    for family in ("gemm", "decode"):
        cases = load_cases([CASES / family / "tuned.toml"], suite="full")
        tuned = [case.parameters for case in cases if isinstance(case.parameters, Tuned)]
        for each in sorted(tuned, key=lambda each: KERNELS.index(each.kernel)):
            tilings.setdefault(f"{family}/bench/{each.kernel}", {})[each.tiling] = each

    wanted = [f"*{pattern.lower()}*" for pattern in patterns or [""]]
    chosen = [name for name in tilings if any(fnmatchcase(name, each) for each in wanted)]
    if not chosen:
        raise BadInputError(f"-k {' '.join(patterns)}: matches none of {', '.join(tilings)}")
    return [_benchmark(name, list(tilings[name].values()), device, size) for name in chosen]


def check_size(size: Size) -> None:
    if size[2] > MAX_K:
        raise BadInputError(f"--size: k is {size[2]:,}; the limit is {MAX_K:,}")
    try:
        limit_product(*size)
    except ParameterError as error:
        raise BadInputError(f"--size: {error.cause}") from error


def _benchmark(name: str, tilings: list[Tuned], device: DeviceInfo, size: Size | None) -> Benchmark:
    m, n, k = size or SIZES.get(device.type, OTHER_SIZES)[tilings[0].format]
    candidates, reasons = [], []
    for tiling in [each for each in tilings if _is_meant_for(each, device)] or tilings:
        if isinstance(job := tiling.job(device), Missing):
            reasons.append(job.reason)
            continue
        try:
            sized = replace(tiling, m=m, n=n, k=k, data="random", padding="none")
            sized.__post_init__()  # older releases of msgspec leave this out of `replace`
        except ParameterError as error:
            reasons.insert(0, f"{m}x{n}x{k} suits no tiling: {error.key} {error.cause}")
            continue
        candidates.append(Candidate(f"{name}/{sized.tiling}", sized))
    missing = () if candidates else (Missing(path_of(tilings[0].kernel), reasons[0]),)
    return Benchmark(name, tilings[0], candidates, missing)


def _is_meant_for(tiling: Tuned, device: DeviceInfo) -> bool:
    area = tiling.tile[0] * tiling.tile[1]
    return area >= MIDDLE_TILE if device.is_gpu else area <= MIDDLE_TILE
