"""The `hpcvp` command."""

import os
import sys

from hpcvp.cli import streams
from hpcvp.ensemble import signals

RESUMABLE_COMMANDS = ("run", "catalogue", "paper", "demo")


def main() -> None:
    # Both come before the heavy imports: BLAS reads its thread count on loading, and a warning signal can come at once.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    if sys.argv[1:2] and sys.argv[1] in RESUMABLE_COMMANDS:
        signals.listen()
    streams.protect()
    from hpcvp.cli.app import execute

    execute()


if __name__ == "__main__":
    main()
