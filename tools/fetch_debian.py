"""Unpacks Debian's packages of any architecture into a folder, once, and prints the folder.

usage: fetch_debian.py ARCHITECTURE root|ceph|KERNEL

"root" has the libraries that sear builds and runs with, and busybox. "ceph" has a server with
much DWARF, for the benchmark. KERNEL is a package such as linux-image-cloud-arm64. Nothing is
installed, and apt's own state is left alone.
"""
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDER = Path(os.environ.get("SEAR_RUNTIMES", "/var/tmp/sear-runtimes"))
ROOT = """busybox-static libc6-dev libelf-dev libdw-dev libiberty-dev libzstd-dev libisal-dev
    zlib1g-dev liblzma-dev libjson-c-dev libyajl-dev libprotobuf-c-dev libxxhash-dev libbpf-dev
    libdebuginfod-dev libarchive-dev libtraceevent-dev libzydis-dev libcapstone-dev libncurses-dev
    libpfm4-dev libopencsd-dev libsqlite3-dev libcurl4-openssl-dev libgcc-s1""".split()
CEPH = """ceph-osd ceph-osd-dbg libaio1 libboost-iostreams1.74.0 libboost-program-options1.74.0
    libboost-thread1.74.0 libfmt9 libfuse2 libibverbs1 libleveldb1d libpmem1 librdmacm1
    libsnappy1v5 libndctl6 libdaxctl1 libkmod2 libnl-3-200 libnl-route-3-200""".split()


def download(architecture: str, what: str, work: Path) -> None:
    (work / "lists" / "partial").mkdir(parents=True)
    (work / "partial").mkdir()
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
        "Dir::Cache": work,
        "Dir::Cache::archives": work,
        "Dir::State::lists": work / "lists",
        "Dir::State::status": os.devnull,
    }

    def apt(tool: str, *words: str) -> str:
        options = [f"-o{name}={value}" for name, value in settings.items()]
        return subprocess.check_output([tool, "-qq", *options, *words], cwd=work, text=True)

    apt("apt-get", "update")
    if what == "root":
        apt("apt-get", "install", "-y", "--download-only", "--no-install-recommends", *ROOT)
    elif what == "ceph":
        apt("apt-get", "download", *CEPH)
    else:
        apt("apt-get", "download", re.findall(r"Depends: (\S+)", apt("apt-cache", "show", what))[0])


def unpack(work: Path, folder: Path) -> None:
    for package in work.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    for link in list(folder.glob("usr/lib/*/*.so")):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(folder / target.relative_to("/"))


def fetch(architecture: str, what: str) -> Path:
    contents = hashlib.sha256(" ".join(ROOT).encode()).hexdigest()[:8]
    folder = FOLDER / (f"root-{architecture}-{contents}" if what == "root" else what)
    done = Path(f"{folder}.done")
    if done.exists():
        return folder
    FOLDER.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock, tempfile.TemporaryDirectory() as work:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)
            download(architecture, what, Path(work))
            unpack(Path(work), folder)
            # A debug link leads to the program's own folder.
            for debug in list(folder.glob("usr/lib/debug/.build-id/*/*.debug")):
                debug.rename(folder / "usr/bin" / debug.name)
            done.touch()
    return folder


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        print(fetch(*sys.argv[1:]))
    except (OSError, IndexError, subprocess.CalledProcessError) as fault:
        sys.exit(f"{sys.argv[2]} cannot be fetched: {fault}")
