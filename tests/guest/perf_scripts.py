"""Those of perf's shell tests that watch the whole machine. `make perf-suite` runs this file."""
import shutil
import sysconfig
from pathlib import Path

import pytest
from emulator import Guest, add_libraries
from perf_suite import NOT_FOR_SEAR, SYSTEM_WIDE, assert_passes_if_perf_does, folder

PROGRAMS = ["perf", "bash", "python3", "grep", "sed", "tr", "cut", "mktemp"]
LIBRARIES = [Path("/usr/lib/x86_64-linux-gnu"), Path("/lib/x86_64-linux-gnu")]


def add_perf(tree):
    for name in "usr/bin", "sear", "lib":
        (tree / name).mkdir(parents=True)
    (tree / "sear" / "perf").symlink_to("/bin/sear")
    for name in PROGRAMS:
        add_libraries(shutil.copy(f"/usr/bin/{name}", tree / "usr/bin"), LIBRARIES, tree / "lib")
    unused = shutil.ignore_patterns("test", "config-*", "lib2to3", "idlelib", "ensurepip")
    for each in str(folder()), sysconfig.get_path("stdlib"):
        shutil.copytree(each, tree / each[1:], ignore=unused)


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    place = tmp_path_factory.mktemp("guest")
    add_perf(place / "tree")
    guest = Guest("amd64", "linux-image-cloud-amd64", place)
    try:
        guest.answer()
        guest.run("mount -t tracefs none /sys/kernel/tracing; ln -s /proc/self/fd /dev/fd")
        guest.run("mount -t cgroup2 none /sys/fs/cgroup")
        yield guest
    finally:
        guest.close()


@pytest.mark.parametrize("name", [name for name in SYSTEM_WIDE if name not in NOT_FOR_SEAR])
def test_script(guest, name):
    def run_with(tool):
        line = f"PATH=/{tool}:/usr/bin:/bin timeout 200 /usr/bin/bash {folder() / name} 2>&1"
        text, _, status = guest.run(f"{line}; echo @$?").out.rpartition("@")
        print(tool, status, text)
        return int(status), text

    assert_passes_if_perf_does(run_with)
