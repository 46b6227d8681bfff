"""The language runtimes that tests run: the system's, and those of tools/fetch_runtime.py."""
import functools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, SANITIZED


@functools.cache
def fetch(name):
    words = [sys.executable, ROOT / "tools" / "fetch_runtime.py", name]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(done.stderr.splitlines()[-1])
    return Path(done.stdout.strip())


def program_of(runtime, program):
    """A program of a runtime from conda-forge, or of the runtime "system"."""
    if runtime == "system":
        found = shutil.which(program, path="/usr/bin") or shutil.which(program)
        return Path(found or pytest.skip(f"{program} is not installed"))
    if SANITIZED:
        pytest.skip("this needs a build without sanitizers")
    return fetch(runtime) / "bin" / program
