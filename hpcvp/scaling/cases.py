"""Which runs a scaling test makes."""

from dataclasses import dataclass

COMPONENTS, PIXELS, STRONG, WEAK = "components", "pixels", "strong", "weak"
SHARED = {"mtm": "shared tries", "auto": "shared gradients"}
MOST_IN_TEAM = 8


@dataclass(frozen=True)
class Case:
    series: str
    clouds: int
    pixel_kms: float = 1.3
    ranks: int = 1
    chains: int = 4
    method: str = "auto"
    ranks_per_chain: int = 1


def plan(max_ranks: int, quick: bool) -> list[Case]:
    """Strong scaling divides a fixed set of chains among the ranks; weak scaling gives every rank two."""
    counts = sorted({2**k for k in range(max_ranks.bit_length())} | {max_ranks})
    small, large = (2, 4) if quick else (10, 64)
    cases = [Case(COMPONENTS, clouds) for clouds in ((2, 4) if quick else (3, 10, 30, 100))]
    cases += [Case(PIXELS, small, pixel_kms) for pixel_kms in ((1.3, 0.65) if quick else (2.6, 1.3, 0.65, 0.325))]
    cases += [Case(STRONG, small, ranks=ranks, chains=max(max_ranks, 4)) for ranks in counts]
    cases += [Case(WEAK, small, ranks=ranks, chains=2 * ranks) for ranks in counts]
    for method in ("mtm",) if quick else SHARED:  # a quick test's models are too small to share gradients
        teams = (n for n in counts if n <= MOST_IN_TEAM)
        cases += [Case(SHARED[method], large, ranks=n, chains=2, method=method, ranks_per_chain=n) for n in teams]
    return cases
