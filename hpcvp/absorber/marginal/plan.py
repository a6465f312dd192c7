"""The numbers that set the effort of a marginalised run. They change its speed, never its posterior."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    # A sweep.
    block_kms: float = 50.0
    block_steps: int = 30
    least_whole_steps: int = 60  # a whole path has a step for each coordinate that it moves, within these
    most_whole_steps: int = 300
    shared_step_size: float = 0.7  # of the constant and the regions' terms, beside the blocks' own step sizes
    births_per_knot: int = 6  # tries of a birth or a death
    splits_per_knot: int = 14  # tries of a split or a merge

    # The stages.
    hottest_from_none: float = 1e-3  # β
    hottest_from_written: float = 0.3
    cooling_sweeps: int = 80
    tuning_sweeps: int = 60
    least_sweeps: int = 200
    burn_in: float = 0.1
    acceptance: float = 0.72
    largest_step_size: float = 0.9

    # A chain is trapped if its log-likelihood is lower than another's by more than the sum of these.
    trapped_deficit: float = 10.0
    trapped_sigmas: float = 3.0  # times the scatter within a chain
    deficit_per_cloud: float = 10.0  # times the detected clouds that it does without
    deficit_per_interloper: float = 1.0  # since each may fade and return
    most_restarts: int = 4
    restart_growth: float = 1.5
