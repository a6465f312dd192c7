"""What a chain's moves did in one stage, summed by the name of the move."""

import time
from dataclasses import dataclass, field

from hpcvp.sampling.move_info import MoveInfo

COLUMNS = ("tried", "accepted", "diverged", "seconds")


@dataclass
class MoveLog:
    """It is only ever reported. Nothing that shapes the draws may read it, since the seconds vary from run to run."""

    totals: dict[str, list[float]] = field(default_factory=dict)  # in the order of COLUMNS

    def add(self, name: str, info: MoveInfo, seconds: float) -> None:
        if info.tried:
            total = self.totals.setdefault(name, [0.0] * len(COLUMNS))
            total[0] += info.tried
            total[1] += info.accepted
            total[2] += info.diverged
            total[3] += seconds

    def add_since(self, began: float, name: str, info: MoveInfo) -> None:
        """`began` is `time.perf_counter()` from just before the move."""
        self.add(name, info, time.perf_counter() - began)
