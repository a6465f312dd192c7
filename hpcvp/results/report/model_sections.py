"""The sections that show one model of an absorber: the best fit, or a marginalised run's representative draw."""

from functools import partial

from hpcvp.results.hdf5 import Result
from hpcvp.results.report import exports, words
from hpcvp.results.report.components import component_rows, component_table
from hpcvp.results.report.page import Plot, Section
from hpcvp.results.report.panels import Sheet, sheets_of
from hpcvp.results.report.stack import MOST_SIGMAS, stack_figure
from hpcvp.results.text import is_marginalised

OF_BEST_FIT = "Ticks are at the best fit, and numbered as in the component table."
OF_ONE_DRAW = (
    "The line, the residuals and the ticks are those of one representative draw, whose clouds are numbered as in its "
    "table. Other draws have other clouds. σ is the stated error, without the noise scale."
)


def _stack_caption(sheet: Sheet, key: str) -> str:
    if sheet.redshift is None:
        return f"Regions with no place in a velocity stack.{key}"
    return f"The absorber at z = {sheet.redshift:.6f}.{key}"


def stack(result: Result) -> Section:
    is_one_draw = is_marginalised(result.summary)
    label = "representative draw" if is_one_draw else "best fit"
    key = (
        f" Residuals lie above each profile, with crosses beyond {MOST_SIGMAS:.0f}σ. The band holds 95% of the "
        f"posterior's models. {OF_ONE_DRAW if is_one_draw else OF_BEST_FIT}"
    )
    plots = [
        Plot(
            words.numbered("stack", index),
            partial(stack_figure, sheet, label),
            _stack_caption(sheet, "" if index else key),
        )
        for index, sheet in enumerate(sheets_of(result.data))
    ]
    return Section("Velocity stack", plots)


def components(result: Result) -> Section:
    rows = component_rows(result)
    marks = words.marks_of(result.summary)
    latex = exports.as_latex(rows, result.summary["name"], marks)
    downloads = {"components.csv": exports.as_csv(rows, marks), "components.tex": latex}
    title = "One representative draw" if is_marginalised(result.summary) else "Components"
    return Section(title, [component_table(rows)], downloads)
