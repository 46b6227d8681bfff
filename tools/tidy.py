"""Runs clang-tidy on the files of a build, but not on those that have passed as they stand.

Usage: tidy.py BUILD FILE... -- COMMAND. A pass is remembered by a hash of the command, its version
and configuration, the compiler's options, and the text of the file and of all that it includes.
"""
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

PASSES = Path(os.environ.get("SEAR_RUNTIMES", "/var/tmp/sear-runtimes")) / "tidy"


def inputs_of(entry: dict[str, str]) -> list[Path]:
    words = shlex.split(entry["command"])
    at = words.index("-o")
    listing = [*words[:at], *words[at + 2 :], "-M"]
    rule = subprocess.check_output(listing, cwd=entry["directory"], text=True)
    return [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]


def check(entry: dict[str, str], command: list[str], setting: bytes) -> bool:
    digest = hashlib.sha256(setting + entry["command"].encode())
    for path in inputs_of(entry):
        digest.update(path.read_bytes())
    mark = PASSES / digest.hexdigest()
    if mark.exists():
        return True
    done = subprocess.run([*command, entry["file"]], capture_output=True, text=True)
    if done.returncode:
        print(done.stdout + done.stderr, flush=True)
    else:
        mark.touch()
    return not done.returncode


def main() -> int:
    build, *files = sys.argv[1 : sys.argv.index("--")]
    command = [*sys.argv[sys.argv.index("--") + 1 :], "-p", build]
    listed = json.loads(Path(build, "compile_commands.json").read_text())
    entries = {Path(entry["file"]).resolve(): entry for entry in listed}
    setting = subprocess.check_output([command[0], "--version"]) + " ".join(command).encode()
    setting += b"".join(path.read_bytes() for path in sorted(Path().glob("**/.clang-tidy")))
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(name: str) -> bool:
        entry = entries.get(Path(name).resolve())
        if entry:
            return check(entry, command, setting)
        # This build leaves it out, so clang-tidy takes the options of a neighbour.
        return not subprocess.run([*command, name]).returncode

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not all(list(pool.map(passes, files)))


if __name__ == "__main__":
    sys.exit(main())
