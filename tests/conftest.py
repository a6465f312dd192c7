import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("HPCVP_REFERENCE_DATA")
    if not folder:
        pytest.skip("set HPCVP_REFERENCE_DATA to the folder of real spectra and published fits")
    return Path(folder).resolve()
