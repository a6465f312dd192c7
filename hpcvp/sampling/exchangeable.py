"""Groups of coordinates that can trade values and leave the likelihood as it was, such as two alike clouds."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hpcvp.arrays import Floats, Ints


class ExchangeableGroups(NamedTuple):
    coordinates: Ints  # (group, slot), padded with -1; groups are ordered by the value in slot 0
    first_of_family: Ints  # (family + 1,); groups trade only within a family

    def widest(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        """The limits that hold whichever label a group has."""
        lower = lower.copy()
        upper = upper.copy()
        for family in self.families():
            lower[family] = lower[family].min(axis=0)
            upper[family] = upper[family].max(axis=0)
        return lower, upper

    def families(self) -> Iterator[Ints]:
        """Each family's coordinates (group, slot), without padding."""
        for first, stop in pairwise(self.first_of_family):
            yield self.coordinates[first:stop, : np.count_nonzero(self.coordinates[first] >= 0)]


NO_GROUPS = ExchangeableGroups(np.zeros((0, 1), np.int64), np.zeros(1, np.int64))
