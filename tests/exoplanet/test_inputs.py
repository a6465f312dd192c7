import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import hpcvp
from hpcvp.cli.app import app
from hpcvp.errors import InputError
from hpcvp.formats.velocities import read_velocities

CONFIG = Path(__file__).parents[2] / "configs" / "orbit.toml"
ROWS = "".join(f"{2450000.5 + day} {day - 4} 0.5\n" for day in range(9))


def table(tmp_path, text):
    (tmp_path / "rv.txt").write_text(text)
    return tmp_path / "rv.txt"


@pytest.mark.parametrize(
    ("header", "unit", "velocity", "error"),
    [
        ("", None, 1, 1),
        ("", "km/s", 1e3, 1e3),
        ("# BJD RV e_RV\n", None, 1, 1),
        ("time rv(km/s) err\n", None, 1e3, 1e3),
        ("time rv(km/s) err(m/s)\n", None, 1e3, 1),
        ("time_days velocity_kms error_ms\n", None, 1e3, 1),
    ],
)
def test_headings_and_units(tmp_path, header, unit, velocity, error):
    data = read_velocities(table(tmp_path, header + ROWS), unit)
    np.testing.assert_array_equal(data.velocity_ms, velocity * np.arange(-4, 5))
    assert set(data.error_ms) == {0.5 * error}
    assert data.span_days == 8


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "2450020 1 0\n", "line 10: the error is 0"),
        (ROWS + "2450020 nan 1\n", "line 10, column 2"),
        (ROWS + "2450000.5 -4 0.5\n", "line 10: repeats line 1"),
        (ROWS.replace("\n", " 7\n"), "4 columns and no header"),
        ("time(s) rv err\n" + ROWS, "Give them in days"),
        ("time rv(mph) err\n" + ROWS, "is in 'mph'"),
        ("time rv err(km/s)\n" + ROWS, "gives a unit for the errors but none"),
        ("time rv err tel\n" + ROWS.replace("\n", " a\n") + "2450020 1 1 b\n", "line 11: is from a second instrument"),
        ("1 2 3\n", "has 1 observations"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_velocities(table(tmp_path, text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("eccentricity =", "excentricity =", "line 9: unknown key.*Did you mean 'eccentricity'"),
        ("periastron_rad = 0.05", "periastron_rad = 120", "line 8: orbit.periastron_rad"),
        ("phase = 0.4", "", "line 4: .* lacks phase"),
        ("[20, 200]", "[0, 200]", "line 17: the limits of period_days"),
        ("[20, 200]", "[100, 200]", "period_days = 62 is outside its limits"),
    ],
)
def test_bad_configs_are_refused(tmp_path, old, new, message):
    (tmp_path / "bad.toml").write_text(CONFIG.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        hpcvp.check(tmp_path / "bad.toml")


def test_an_orbit_cannot_be_blinded(tmp_path):
    with pytest.raises(InputError, match="--blind is for absorbers"):
        hpcvp.run(CONFIG, tmp_path, blind=True)


def test_the_commands_work_on_written_mock_data(tmp_path):
    def printed(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    printed("simulate", CONFIG, "--out", tmp_path)
    model = tmp_path / "model.toml"
    assert json.loads(printed("check", model, "--json"))["chi2"] == hpcvp.check(CONFIG)["chi2"]
    model.write_text('[orbit]\nfile = "velocities.csv"\n')
    assert "40 velocities" in printed("check", model)
    assert "61.66 ± 0.35" in printed("fit", model)
