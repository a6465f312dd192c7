import csv
import io

import pytest
from formats.samples import written
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from hpcvp.errors import InputError
from hpcvp.formats.tables import read_table

CELL = st.sampled_from(["J0120+2133", "007", "fits/a b.13", "1.5", "one, two", "-3e2"])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@example(rows=[("a", "b", "007")], delimiter=" ", above="Absorbers, March 2020\n\n", ending="\n")
@given(
    rows=st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t "),
    above=st.sampled_from(["", "My sample\n", "Absorbers, March 2020\n\n", "# remark\n", "three plain words\n"]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_cells_come_back_as_written_with_their_lines(tmp_path, rows, delimiter, above, ending):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([("Name", "MODEL", "Error-ppm"), *rows])
    table = read_table(written(tmp_path / "t.csv", "\ufeff" + above + text.getvalue() + "\n"), ["name", "model"])
    assert table.columns == ("name", "model", "error_ppm")
    assert [(row.line, row.cells) for row in table.rows] == list(enumerate(rows, 2 + above.count("\n")))


def test_numbers_units_and_bare_columns(tmp_path):
    table = read_table(written(tmp_path / "t.csv", "Time (d);RV [m/s]\n1,5;−2,250\n;\n2;\n"))
    assert (table.columns, table.units) == (("time", "rv"), {"time": "d", "rv": "m/s"})
    assert [table.number(table.rows[0], column) for column in table.columns] == [1.5, -2.25]
    with pytest.raises(InputError, match="line 4, column 'rv': expected a finite number, found nothing"):
        table.number(table.rows[1], "rv")
    with pytest.raises(InputError, match="needs a column 'error'"):
        table.require("error")
    bare = read_table(written(tmp_path / "t.txt", "# a remark\n1 2 3 ! another\n4\t5  6\n"))
    assert (bare.columns, bare.number(bare.rows[1], 2)) == ((), 6)


def test_what_is_ambiguous_is_refused(tmp_path):
    table = read_table(written(tmp_path / "t.csv", "time;rv\n1;2,250\n"))
    with pytest.raises(InputError, match="thousands or a decimal"):
        table.number(table.rows[0], "rv")
    with pytest.raises(InputError, match="line 3: has 4 cells"):
        read_table(written(tmp_path / "t.csv", "a,b,c\n1,2,3\n1,2,5,3\n1,2,3\n1,2,3\n"))


@pytest.mark.parametrize(
    ("last", "message"), [("Total,9", "sums up the rows"), ('"two\nlines",9', "line 5: has an unclosed quote")]
)
def test_rows_that_are_no_records_are_refused(tmp_path, last, message):
    with pytest.raises(InputError, match=message):
        read_table(written(tmp_path / "t.csv", f"name,value\na,2\nb,3\nc,4\n{last}\n"), ["name"])


def test_a_spreadsheets_error_is_a_cell_and_no_comment(tmp_path):
    table = read_table(written(tmp_path / "t.csv", "a,b\n1,2\n#DIV/0!,3\n# remark\n4,5\n"))
    assert [row.cells[0] for row in table.rows] == ["1", "#DIV/0!", "4"]
