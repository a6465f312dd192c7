"""Rows that name a spectrum in place of a model."""

import pytest
from init.made_up import FWHM, MadeUp, Z

import hpcvp
from hpcvp.catalogue.first_models import CONFIG

TRUTH_PPM = 60.0


def test_a_row_gets_one_model_and_resumes_from_it(tmp_path):
    MadeUp(tmp_path, TRUTH_PPM).write()
    config = tmp_path / "out/runs/A" / CONFIG

    def run(z=Z, **settings):
        """The two rows, and the names that were worked on."""
        (tmp_path / "table.csv").write_text(f"name,spectrum,z,fwhm_kms\nA,spectrum.txt,{z},{FWHM}\nB,absent.txt,1,6\n")
        done = []
        options = {"as_written": True, "announce": lambda name, *_: done.append(name)} | settings
        return *hpcvp.run_catalogue(tmp_path / "table.csv", tmp_path / "out", **options), done

    row, absent, done = run(max_time=1e-3)
    assert (row["status"], absent["status"], done) == ("not converged", "failed", ["A"])
    assert "absent.txt" in absent["reason"]
    assert row["optimiser_ppm"] == pytest.approx(TRUTH_PPM, abs=3 * row["optimiser_error_ppm"])
    assert row["optimiser_error_ppm"] < 10
    written_at = config.stat().st_mtime_ns
    assert run(max_time=1e-3)[2] == []
    assert run(max_time=0.2)[2] == ["A"] and config.stat().st_mtime_ns == written_at

    assert "What differs: z" in run(z=Z + 1e-4, max_time=0.2)[0]["reason"]
    config.write_text(config.read_text().replace(f"fwhm_kms = {FWHM}", "fwhm_kms = 7.0"))
    edited = run(max_time=0.2)[0]
    assert edited["status"] == "failed" and "holds a different run" in edited["reason"]
