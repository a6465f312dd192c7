"""What `check` and `fit` print for an orbit."""

from typing import Any

from hpcvp.results.text import table, with_error


def orbit_as_text(result: dict[str, Any]) -> str:
    title = f"{result['name']}{' [simulated data]' if result['simulated'] else ''}"
    title += f": {result['observations']} velocities over {result['span_days']:.1f} days"
    if result["chi2"] is not None:
        title += f", χ² = {result['chi2']:.2f} with jitter, ln L = {result['log_likelihood']:.2f}"
    rows = [
        ["", "prior from", "to"],
        *([name, f"{lo:.5g}", f"{hi:.5g}"] for name, (lo, hi) in result["limits"].items()),
    ]
    if "parameters" in result:
        rows[0] += ["value ± error", ""]
        for cells, row in zip(rows[1:], result["parameters"].values(), strict=True):
            cells += [with_error(row["value"], row["error"]), "at limit" if row["at_limit"] else ""]
    return "\n".join([title, "", *table(rows), *result["notes"]])
