"""The fit before the first checkpoint."""

import os
import signal

import numpy as np
import pytest
from ensemble.launching import draws, write_model

import hpcvp
from hpcvp.results.folder import FIRST_FIT

QUICK = {"method": "mtm", "target_ess": 100}


def test_a_stopped_first_fit_goes_on_to_the_same_draws(tmp_path, monkeypatch):
    monkeypatch.setattr("hpcvp.api.first_fit.QUIET_SECONDS", 0)
    model = hpcvp.load_model(write_model(tmp_path / "model.toml")).with_values({"dalpha_ppm": 80.0})
    iterations = []

    def note(status):
        if status["stage"] == "first fit":
            iterations.append(status["sweep"])

    def stop(status):
        if status["sweep"] == 2:
            os.kill(os.getpid(), signal.SIGUSR1)

    with pytest.raises(hpcvp.Interrupted):
        hpcvp.run(model, tmp_path / "stopped", progress=stop, **QUICK)
    status = hpcvp.status(tmp_path / "stopped")
    assert (status["state"], status["stage"], status["sweep"]) == ("stopped", "first fit", 2)
    hpcvp.run(model, tmp_path / "stopped", progress=note, **QUICK)
    assert iterations[0] == 2 and not (tmp_path / "stopped" / FIRST_FIT).exists()
    hpcvp.run(model, tmp_path / "whole", **QUICK)
    assert np.array_equal(draws(tmp_path / "stopped"), draws(tmp_path / "whole"))
