"""What `hpcvp paper` prints."""

from typing import Any

from hpcvp.results.text import number, table

COLUMNS = {"optimiser": "optimiser", "mcmc": "MCMC", "paper_optimiser": "paper: optimiser", "paper_mcmc": "MCMC"}


def _estimates(row: dict[str, Any]) -> list[str]:
    return ["{:.1f} ± {:4.1f}".format(*row[column]) for column in COLUMNS]


def _main_table(found: dict[str, Any]) -> list[str]:
    rows = [["Δα/α (ppm)", "z", *COLUMNS.values(), ""]]
    for row in found["absorbers"]:
        rows.append(
            [row["name"], f"{row['redshift']:.3f}", *_estimates(row), "" if row["converged"] else "NOT CONVERGED"]
        )
    flag = "" if found["converged"] else "do not quote"
    return table([*rows, ["weighted mean", "", *_estimates(found["weighted_mean"]), flag]])


def _stages(found: dict[str, Any]) -> list[str]:
    rows = [["", "stage", "steps", "Δα/α", "slowest", ""]]
    for absorber in found["absorbers"]:
        for i, stage in enumerate(absorber["stages"]):
            lengths = [stage[f"{which}_autocorrelation_steps"] for which in ("headline", "longest")]
            # The estimate cannot exceed the stage's own length, and falls short well before that.
            flag = "a lower limit" if (lengths[1] or 0) > stage["steps"] / 10 else ""
            cells = [stage["name"], str(stage["steps"]), *(number(length, ".1f") for length in lengths), flag]
            rows.append(["" if i else absorber["name"], *cells])
    return table(rows)


def _shapes(shapes: dict[str, dict[str, Any]]) -> list[str]:
    rows = [["", "skewness", "excess kurtosis", "largest gap in CDF", "Gaussian", ""]]
    for name, shape in shapes.items():
        numbers = [f"{shape['skewness']:.2f}", f"{shape['excess_kurtosis']:.2f}", f"{shape['gaussian_distance']:.3f}"]
        rows.append(
            [name, *numbers, "yes" if shape["is_gaussian"] else "no", "" if shape.get("mixed", True) else "not mixed"]
        )
    return table(rows)


def paper_as_text(found: dict[str, Any]) -> str:
    single = found["single_component"]
    pair = found["red_pair"]
    sections = [
        [f"SIMULATED spectra, sampled by {found['method']}. Their noise is not the paper's, so only errors compare."],
        _main_table(found),
        [f"{row['name']}: {reason}" for row in found["absorbers"] for reason in row["reasons"]],
        [f"1. Is the single component jointly Gaussian? {'Yes' if single['is_gaussian'] else 'No'}."],
        _shapes(single["shapes"]),
        ["2. Autocorrelation length in steps, by stage."],
        _stages(found),
        ["3. Q 0551-366: the red pair, put in order of redshift, and Δα/α."],
        _shapes(pair["shapes"]),
        [
            f"The posterior of Δα/α lies {pair['shift_sd']:+.2f} sd from the optimiser's value, "
            f"and is {pair['width_ratio']:.2f} times as wide as its error."
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)
