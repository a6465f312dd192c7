"""The numbers that set `auto`'s effort. They are stored with each result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Differences of log-likelihood and of log-weight are in natural logarithms: 1 is 2 in χ²."""

    # The search for basins is a job for all the chains together, so each of many does less of it.
    usual_chains: int = 4
    least_share: float = 0.35  # of a usual chain's survey and sampling
    # Heats are powers of the hottest β. The first replica is only warmed, so that a chain keeps the best fit's basin.
    first_replica_heat: float = 0.35
    first_annealing_run_heat: float = 0.2
    least_survey_sweeps: int = 100
    survey_burn_in: float = 0.3
    sampling_burn_in: float = 0.1
    move_set_acceptance: float = 0.7
    largest_step_size: float = 1.5

    # A smooth posterior, and the moves that its covariance shapes.
    smooth_rhat: float = 1.1
    very_smooth_rhat: float = 1.02
    least_smooth_step_size: float = 0.12
    first_shaped_step_size: float = 0.4
    first_shaping_sweeps: int = 12
    shaped_draws_per_sweep: int = 40  # half as many in the last stage
    least_shapings_with_gradient: int = 2
    least_shapings_without_gradient: int = 4
    most_shapings: int = 8
    settled_width_ratio: float = 4.0
    hamiltonian_acceptance: float = 0.8
    random_walk_acceptance: float = 0.28
    path_length_sd: float = 1.6  # a quarter of an orbit, at which draws are independent
    most_shaped_steps: int = 32
    # Only the move set crosses between basins, so even a smooth run needs many of its sweeps to show a minor one.
    least_move_set_sweeps: int = 100
    long_interval: int = 24  # sweeps between later ones
    short_interval: int = 2

    # Restarts, and leaving a basin.
    slow_ess: float = 50.0  # a last stage that gains less in its least length gets other moves
    extension: float = 2.5  # its least length is then this many times its length so far
    restart_growth: float = 1.3  # of the least length, after each return to warm-up
    trapped_deficit: float = 17.5  # a chain whose mean log-likelihood is so far below another's has its basin weighed
    hopeless_deficit: float = 100.0  # no volume makes up for this
    negligible_log_weight: float = -10.0  # 5%, and twice the scatter of the estimate on published fits
    distinct_shift_sd: float = 1.0  # basins whose headline means are further apart differ
    uncovered_shift_sd: float = 2.0  # a basin further from the final mean is not among the final draws

    # A move set with a gradient and blocks, as an absorber's is.
    hottest_beta: float = 0.03  # χ² differences of 30 then count as 1
    ladder_budget: int = 120  # replicas × parameters
    most_replicas: int = 8
    annealing_runs: int = 4  # of a chain whose ladder has fewer replicas than this
    mode_search_sweeps: int = 120  # of each annealing run
    # The least length of a rough run: so many steps for each squared parameter count, unless that is more than
    # `most_work`, in steps × (lines + pixels/16). Blocks and mode jumps save a factor, which grows between two counts.
    steps_per_squared_count: float = 250.0
    most_work: float = 2.5e8
    block_saving: float = 15.0
    block_saving_from: int = 20
    block_saving_full: int = 56
    cooling_saving: float = 36.0
    least_rough_sweeps: int = 400
    most_path_steps: int = 80
    long_path_steps: int = 200  # the slowest changes of a long blend span many blocks
    blend_path_share: float = 0.35  # of the sweeps, in which a block of a long blend has a path of its own
    split_merges_per_cloud: int = 4
    swap_share: float = 0.35
    mode_jump_time: float = 1.5  # over that of the rest of a sweep
    searched_blocks: int = 40  # so many are all searched for basins; from twice as many, only those that look slow
