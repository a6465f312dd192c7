"""The component table as CSV and as LaTeX. Each carries the run's marks, and keeps users' names as text."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import astuple, fields

from hpcvp.results.report.components import (
    HEADINGS,
    MEANINGS,
    NOT_MIXED,
    NOT_REQUIRED,
    PRIOR_LIMIT,
    ComponentRow,
    Estimate,
    values_note,
    velocity_note,
)

LETTERS = {NOT_MIXED: "a", NOT_REQUIRED: "b", PRIOR_LIMIT: "c"}
KMS = r"km\,s$^{-1}$"
_LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "°": r"$^\circ$",
    "µ": r"$\mu$",
}
# What pdfLaTeX's default fonts have beyond ASCII. Their accents, as combining marks, lack only the ogonek.
_LETTERS = "ßÆæŒœØøŁłı¡¿"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_LAST_LATIN = "ž"


def _not_a_formula(text: str) -> str:
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_csv(rows: Sequence[ComponentRow], marks: Sequence[str]) -> str:
    """One draw gets one column for each value, since quantiles of no width would pass for errors."""
    points = ["draw"] if any(row.is_one_draw for row in rows) else [field.name for field in fields(Estimate)]
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    columns = [f"{key}_{point}" for key in HEADINGS for point in points]
    writer.writerow(["number", "cloud", "ion", *columns, "v_zero_z", "flags", "run"])
    for row in rows:
        numbers = {key: (value.median,) if row.is_one_draw else astuple(value) for key, value in row.values.items()}
        values = [value for key in HEADINGS for value in numbers.get(key, [""] * len(points))]
        names = map(_not_a_formula, (row.name, row.ion))
        writer.writerow([row.number, *names, *values, row.zero_z, "; ".join(row.flags), "; ".join(marks)])
    return stream.getvalue()


def _latex_character(character: str) -> str:
    if character in _LATEX:
        return _LATEX[character]
    if " " <= character <= "~" or character in _LETTERS:
        return character
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if not (letter.isascii() and letter.isalpha()):
        return f"[U+{ord(character):04X}]"
    return character if character <= _LAST_LATIN and accents[0] in _ACCENTS else letter


def latex_text(text: str) -> str:
    """pdfLaTeX stops at a character that its fonts lack. Such a one loses its accent, or becomes its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _latex_cell(row: ComponentRow, key: str) -> str:
    if key not in row.values:
        return ""
    median, up, down = row.values[key].digits(key)
    return f"${median}$" if not up else rf"${median} \pm {up}$" if up == down else f"${median}^{{+{up}}}_{{-{down}}}$"


def as_latex(rows: list[ComponentRow], name: str, marks: Sequence[str]) -> str:
    warning = "".join(rf"\textbf{{{mark}.}} " for mark in marks)
    notes = [
        f"({letter}) {flag.capitalize()}: {MEANINGS[flag]}."
        for flag, letter in LETTERS.items()
        if any(flag in row.flags for row in rows)
    ]
    caption = warning + latex_text(" ".join([f"Components of {name}.", values_note(rows), velocity_note(rows), *notes]))
    head = rf"\hline No. & Ion & $z$ & $v$ ({KMS}) & $b$ ({KMS}) & $\log (N/\mathrm{{cm}}^{{-2}})$ & Notes \\ \hline"
    compact = r"\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.3}"  # to fit an article's page
    lines = [r"% Needs \usepackage{longtable}.", "{" + compact, r"\begin{longtable}{@{}rlrrrrl@{}}"]
    lines += [rf"\caption{{{caption}}} \\", head, r"\endfirsthead", head, r"\endhead", r"\hline", r"\endfoot"]
    for row in rows:
        values, letters = [_latex_cell(row, key) for key in HEADINGS], ",".join(LETTERS[flag] for flag in row.flags)
        lines.append(" & ".join([str(row.number), latex_text(row.ion), *values, letters]) + r" \\")
    return "\n".join([*lines, r"\end{longtable}}", ""])
