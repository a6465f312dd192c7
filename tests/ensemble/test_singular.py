"""Singular covariances, which crash other samplers in the middle of a run or at its end."""

from ensemble.launching import write_model

import hpcvp
from hpcvp.results.text import as_text


def test_a_component_that_the_data_cannot_see_is_saved_and_named(tmp_path):
    model = write_model(tmp_path / "model.toml")
    ghost = "name = 'ghost'\nv_kms = 9\nb_kms = 4.0\nlog_n = { MgII = { value = 8.1, limits = [8, 8.2] } }\n"
    model.write_text(f"{model.read_text()}[[component]]\n{ghost}")
    hpcvp.run(model, tmp_path / "out", method="mtm", max_time=60)
    assert "do not require the components at z_ghost" in as_text(hpcvp.read_summary(tmp_path / "out"))
