"""Output that cannot end a run: a reader such as `head` may leave, and a log's disk may fill."""

import io
import os
import stat
import subprocess
import sys
from typing import Any, TextIO

from hpcvp.errors import CannotWrite

STDOUT, STDERR = 1, 2
RELAY = "cat; exec cat > /dev/null"  # the second takes over once the first has lost its reader


class _Outlet(io.FileIO):
    """Drops what cannot be written, and remembers why."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            pass  # the reader has all that it wants
        except OSError as error:
            self.failure = error
        return len(data)


def _forgiving(stream: Any) -> TextIO:
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    by_line = stream.line_buffering or stream.write_through
    # A batch job's locale may have no Greek.
    return io.TextIOWrapper(io.BufferedWriter(outlet), "utf-8", "backslashreplace", line_buffering=by_line)


def protect() -> None:
    """From now on, printing never raises."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout = _forgiving(sys.stdout)
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr = _forgiving(sys.stderr)


def confirm_output() -> None:
    """A script must not take half an answer for the whole."""
    outlet = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(outlet, _Outlet):
        sys.stdout.flush()
        if outlet.failure:
            raise CannotWrite(
                f"cannot write the output ({outlet.failure.strerror}). "
                "Send it elsewhere or free some space, and run the same command again."
            )


def relay_pipes() -> None:
    """Put a reader that never leaves behind each piped stream, for mpiexec kills its ranks when it cannot print."""
    piped = [number for number in (STDOUT, STDERR) if stat.S_ISFIFO(os.fstat(number).st_mode)]
    is_one_pipe = len(piped) == 2 and os.path.sameopenfile(STDOUT, STDERR)
    for numbers in [piped] if is_one_pipe else [[number] for number in piped]:
        source, sink = os.pipe()
        # In a session of its own, it outlives a Ctrl-C and passes on the ranks' last words.
        subprocess.Popen(
            ["/bin/sh", "-c", RELAY], stdin=source, stdout=numbers[0], stderr=subprocess.DEVNULL, start_new_session=True
        )
        for number in numbers:
            os.dup2(sink, number)
        os.close(source)
        os.close(sink)
