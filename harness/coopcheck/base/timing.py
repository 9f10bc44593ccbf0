"""How long a kernel took, and when two such times differ. docs/performance.md has the method."""

from collections.abc import Sequence

from msgspec import Struct

# The machine itself differs from run to run, which no spread within one run shows.
LEAST_NOISE = 0.05


class Timing(Struct, frozen=True, kw_only=True):
    size: tuple[int, int, int]  # m, n, k
    tiling: str
    seconds: float  # the median of one dispatch
    spread: float  # from the 10th to the 90th percentile, as a share of the median
    tflops: float
    samples: tuple[float, ...]
    tried: dict[str, float] = {}  # the seconds of each tiling that was right, while tuning

    @classmethod
    def of(
        cls,
        size: tuple[int, int, int],
        tiling: str,
        samples: Sequence[float],
        tried: dict[str, float],
    ) -> "Timing":
        from statistics import median, quantiles  # slow to import, and only `bench` needs it

        middle, deciles = median(samples), quantiles(samples, n=10, method="inclusive")
        return cls(
            size=size,
            tiling=tiling,
            seconds=middle,
            spread=(deciles[-1] - deciles[0]) / middle,
            tflops=2 * size[0] * size[1] * size[2] / middle / 1e12,
            samples=tuple(samples),
            tried=tried,
        )

    def noise(self, other: "Timing") -> float:
        return max(LEAST_NOISE, self.spread + other.spread)

    def is_slower_than(self, other: "Timing") -> bool:
        return self.size == other.size and self.seconds > other.seconds * (1 + self.noise(other))


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.3f} ms"
