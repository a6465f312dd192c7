"""Where a text table's header and data are, and what separates its cells."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from hpcvp.formats.text import number

COMMENTS = ("#", "!")
SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?)")  # a cell, though it starts like a comment
_DELIMITERS = ("\t", ";", ",", "|")
_QUOTED_COMMENT = re.compile(r'\s*"\s*[#!](?:[^"]|"")*+"?[\s,;|"]*')  # as a spreadsheet saves one, alone in its row
_BETWEEN_BLANKS = re.compile(r'"([^"]*)"|(?<=\s)[#!].*|(\S+)')  # a quoted cell, a comment, or a bare cell
_MAX_PREAMBLE = 2000  # lines searched for the header
_SAMPLE = 40  # rows that decide the delimiter


@dataclass(frozen=True)
class Layout:
    delimiter: str | None  # None: blanks
    header: tuple[str, ...]  # as written; empty for bare columns
    first: int  # index of the first line that may hold data
    width: int  # cells in a row
    preamble: tuple[str, ...]  # titles and comments above the data, without the header


def split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        if '"' not in line:
            return re.split(r"\s[#!]", line)[0].split()
        return [match[match.lastindex] for match in _BETWEEN_BLANKS.finditer(line) if match.lastindex]
    cells = next(csv.reader([line[:100_000].replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def is_comment(line: str) -> bool:
    """Quotes make a cell of `#1`, if other cells follow."""
    start = line.lstrip(' \t"')
    if not start.startswith(COMMENTS) or SPREADSHEET_ERROR.match(start):
        return False
    return not line.lstrip().startswith('"') or bool(_QUOTED_COMMENT.fullmatch(line))


def holds_data(line: str) -> bool:
    """False for comments, blank rows, a spreadsheet's empty rows and rules drawn with dashes."""
    return bool(line.strip(' \t,;|"-=+\xa0')) and not is_comment(line)


def is_numeric(cell: str) -> bool:
    return number(cell.replace(",", ".").replace("−", "-")) is not None or cell.lower() in ("nan", "inf", "-inf")


def find_layout(lines: Sequence[str], known: Callable[[str], bool]) -> Layout | None:
    """`known` says whether a heading is one that the caller expects. None: there are no rows."""
    top = [index for index, line in enumerate(lines[:_MAX_PREAMBLE]) if holds_data(line)]
    if not top:
        return None
    sample = [lines[index] for index in top[-_SAMPLE:]]
    delimiter = _delimiter(sample)
    rows = [split(line, delimiter) for line in sample]
    width = _usual([len(row) for row in rows])
    numbers = _usual([sum(map(is_numeric, row)) for row in rows])

    def is_data(index: int) -> bool:
        cells = split(lines[index], delimiter)
        words = sum(bool(cell) and not is_numeric(cell) for cell in cells)
        # One word more than usual is a damaged row, which must be reported; several are a title.
        return 2 * sum(map(is_numeric, cells)) > numbers and words <= width - numbers + 1 and 2 * len(cells) > width

    # A title with a year in it can look like a row, but no row stands alone above the header.
    has_title = len(top) > 1 and sum(map(known, _headings(lines[top[1]], delimiter, width, known))) > 1
    first = next((index for index in top[has_title:] if is_data(index)), len(lines)) if numbers else len(lines)
    # A heading that the caller knows beats a title, and a plain line beats a comment. In a table of text alone
    # the first such line is the header; above numbers it is the last.
    best: tuple[tuple[int, bool, int], int, list[str]] | None = None
    for index in range(min(first, _MAX_PREAMBLE)):
        cells = _headings(lines[index], delimiter, width, known)
        rank = (sum(map(known, cells)), holds_data(lines[index]), index if numbers else -index)
        if cells and any(rank[:2]) and (best is None or rank > best[0]):
            best = rank, index, cells
    if best is None:
        first = top[0] if first == len(lines) else first
        return Layout(delimiter, (), first, width, tuple(lines[:first]))
    _, at, header = best
    return Layout(delimiter, tuple(header), at + 1, len(header), tuple(lines[:at]))


def _usual(counts: list[int]) -> int:
    """The commonest count; on a draw the latest, since titles come first."""
    return Counter(reversed(counts)).most_common(1)[0][0]


def _delimiter(sample: list[str]) -> str | None:
    tail = sample[len(sample) // 2 :]
    only_numbers = all(len(line.split()) > 1 and all(map(is_numeric, line.split())) for line in tail)
    if only_numbers and len({len(line.split()) for line in tail}) == 1:
        return None  # tabs and blanks in any mix; a comma here is a decimal mark
    bare = [re.sub(r'"[^"]*"| #.*', "", line) for line in tail]
    return next((mark for mark in _DELIMITERS if 2 * sum(mark in line for line in bare) > len(bare)), None)


def _headings(line: str, delimiter: str | None, width: int, known: Callable[[str], bool]) -> list[str]:
    """The line's cells, if it could be the header of rows with `width` cells."""
    commented = line.lstrip().startswith(COMMENTS)
    line = line.lstrip(" #!") if commented else line
    for mark in (delimiter, *_DELIMITERS, None):
        # Between blanks, a unit in brackets belongs to the heading before it.
        cells = split(line if mark else re.sub(r"\s+(?=[(\[])", "", line), mark)
        # Rows may leave off optional cells at their end, or have a delimiter too many.
        fits = len(cells) == width or (mark == delimiter and not commented and sum(map(known, cells)) > 1)
        if fits and 2 * sum(map(bool, cells)) > min(width, len(cells)) - 1 and not any(map(is_numeric, cells)):
            return cells
    return []
