"""A compile cache that is full or damaged."""

import os
import subprocess
import sys

import pytest

PROGRAM = """\
from numba import types

from hpcvp.jit.compiling import compiled, exported


@compiled
def doubled(x):
    return 2 * x


def tripled(x):
    return 3 * x


callback = exported(types.int64(types.int64), tripled)
print(doubled(21), callback.ctypes(14), sum(doubled.stats.cache_hits.values()) + callback.cache_hits)
"""
FULL_HOME = 'mount -t tmpfs -o size=8k tmpfs "$0" && head -c 8192 /dev/zero > "$0/fill" && exec "$@"'


@pytest.fixture
def run(tmp_path):
    for name in ("home", "spare", "package"):
        (tmp_path / name).mkdir()
    (tmp_path / "package/kernel.py").write_text(PROGRAM)
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "spare")}

    def printed(*wrapper):
        command = [*wrapper, sys.executable, "-c", "import package.kernel"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | folders, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.split()

    return printed


def test_a_damaged_cache_is_rebuilt(run, tmp_path):
    assert run() == ["42", "42", "0"]
    (index,) = tmp_path.glob("home/**/*doubled*.nbi")
    index.write_bytes(index.read_bytes()[:40])
    (code,) = tmp_path.glob("home/**/*tripled*.nbc")
    content = bytearray(code.read_bytes())
    content[content.index(b"\x7fELF") + 70] ^= 1  # still a sound pickle
    code.write_bytes(content)
    assert run() == ["42", "42", "0"]
    assert run() == ["42", "42", "2"]


def test_a_full_home_gives_way_to_the_temporary_folder(run, tmp_path):
    if os.geteuid() or subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("a small file system needs root and `unshare -m`")
    assert run("unshare", "-m", "sh", "-c", FULL_HOME, str(tmp_path / "home")) == ["42", "42", "0"]
    assert len(list(tmp_path.glob("spare/**/*.nbc"))) == 2
