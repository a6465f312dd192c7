"""The largest inputs that are read. Each is far above real use, and is checked before the work that it would cause."""

from hpcvp.errors import InputError

MAX_MODEL_BYTES = 64 * 2**20  # models, configs, line lists and tables
MAX_SPECTRUM_BYTES = 1024 * 2**20  # after decompression
MAX_SPECTRUM_PIXELS = 10_000_000
MAX_FITTED_PIXELS = 1_000_000
MAX_COMPONENTS = 5_000  # one for each ion in each cloud
MAX_REGIONS = 2_000
MAX_PROFILE_WEIGHTS = 100_001
MAX_LINES = 1_000_000  # of a VPFIT file or an instrument profile
MAX_LINE_LENGTH = 100_000  # of those and of a spectrum


def refuse_above(count: int, limit: int, what: str, where: object) -> None:
    if count > limit:
        raise InputError(
            f"{where}: {count:,} {what} are more than the limit of {limit:,}. Split the job or cut it down."
        )
