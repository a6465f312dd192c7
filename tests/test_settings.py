"""How the choice between marginalising and sampling as written reaches the sampler."""

import pytest
from ensemble.launching import write_model

import hpcvp
from hpcvp.formats import load_model
from hpcvp.settings import merged_settings


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{}], None),
        ([{"as_written": False}], None),
        ([{"as_written": True}, {"marginalise": None}], False),
        ([{"as_written": True}, {"marginalise": True}], True),
        ([{"marginalise": True}, {"as_written": True}], False),
    ],
)
def test_the_later_layer_wins(layers, expected):
    assert merged_settings(*layers).marginalise is expected


def test_both_at_once_are_refused():
    with pytest.raises(hpcvp.InputError, match="contradict"):
        merged_settings({"as_written": True, "marginalise": True})


def test_a_config_takes_either_but_not_both(tmp_path):
    def sampler(lines):
        path = write_model(tmp_path / "model.toml")
        path.write_text(f"{path.read_text()}[sampler]\n{lines}\n")
        return load_model(path, need_spectra=False).sampler

    assert sampler("as_written = true") == {"marginalise": False}
    assert sampler("marginalise = true") == {"marginalise": True}
    with pytest.raises(hpcvp.InputError, match="contradict"):
        sampler("as_written = true\nmarginalise = true")
