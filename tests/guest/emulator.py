"""Boots one of Debian's kernels under QEMU, with no network, and runs commands in it."""
import base64
import gzip
import re
import select
import shutil
import subprocess
import sys
import time
import types
from pathlib import Path

from support import BUILD, ROOT, SEAR, compile_program, run

PATIENCE = 300
LOADED_ON_DEMAND = ["libbpf.so", "libtraceevent.so", "libcapstone.so", "libZydis.so"]
MACHINES = {
    "arm64": "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off",
    "amd64": "qemu-system-x86_64 -M q35 -cpu max",
}
TRIPLETS = {"arm64": "aarch64-linux-gnu", "amd64": "x86_64-linux-gnu"}


def fetch(architecture, what):
    words = [sys.executable, ROOT / "tools" / "fetch_debian.py", architecture, what]
    return Path(subprocess.check_output(words, text=True).strip())


def add_libraries(file, sources, folder):
    for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", file).out):
        add_library(name, sources, folder)


def add_library(name, sources, folder):
    file = next(source / name for source in sources if (source / name).exists())
    name = re.search(r"SONAME.*\[(.*)\]", run("readelf", "-d", file).out)[1]
    if not (folder / name).exists():
        shutil.copy(file, folder / name)
        add_libraries(file, sources, folder)


def make_files(architecture, kernel, tree):
    is_arm = architecture == "arm64"
    root, triplet = fetch("arm64", "root") if is_arm else Path("/"), TRIPLETS[architecture]
    for name in ("bin", "lib", "proc", "sys", "dev", "etc", "tmp"):
        (tree / name).mkdir(parents=True, exist_ok=True)
    (tree / "lib64").symlink_to("lib")
    shutil.copy(Path(__file__).with_name("init"), tree)
    shutil.copy(root / "bin" / "busybox", tree / "bin")
    shutil.copy(BUILD / "guest" / "sear" if is_arm else SEAR, tree / "bin")
    (module,) = kernel.glob("**/brd.ko*")
    shutil.copy(module, tree)

    signed = ["-mbranch-protection=standard"] * is_arm
    for name, flag in [("timed", "-fomit-frame-pointer"), ("linked", "-fno-omit-frame-pointer")]:
        output = tree / "bin" / name
        compile_program("timed.c", flag, *signed, output=output, compiler=f"{triplet}-gcc")
    output = tree / "bin" / "allocators"
    compile_program("allocators.c", *signed, output=output, compiler=f"{triplet}-gcc")
    sources = [root / "lib" / triplet, root / "usr" / "lib" / triplet, root / "usr" / "lib"]
    add_libraries(tree / "bin" / "sear", sources, tree / "lib")
    for name in LOADED_ON_DEMAND:
        add_library(name, sources, tree / "lib")


class Guest:
    def __init__(self, architecture, package, folder, *options):
        self.is_arm, kernel = architecture == "arm64", fetch(architecture, package)
        make_files(architecture, kernel, folder / "tree")
        run("sh", "-c", "find . | cpio -o -H newc -R 0:0 >../files", cwd=folder / "tree")
        (image,) = kernel.glob("boot/vmlinuz-*")
        console = "ttyAMA0" if self.is_arm else "ttyS0"
        words = MACHINES[architecture].split() + list(options or ["-smp", "2"])
        words += "-m 1024 -nodefaults -nic none -display none -serial stdio -no-reboot".split()
        words += ["-kernel", image, "-initrd", folder / "files", "-append"]
        words += [f"console={console} quiet loglevel=1 panic=-1 mitigations=off cryptomgr.notests"]
        self.process = subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )

    def answer(self):
        text, deadline = b"", time.monotonic() + PATIENCE
        while not (found := re.search(rb"@@ (\d+) (\S+) (\S+)\r?\n", text)):
            left = max(deadline - time.monotonic(), 0)
            assert select.select([self.process.stdout], [], [], left)[0], text
            more = self.process.stdout.read(65536)
            assert more, text
            text += more
        return found.groups()

    def run(self, line, status=0):
        self.process.stdin.write(line.encode() + b"\n")
        code, *parts = self.answer()
        out, err = (gzip.decompress(base64.b64decode(part)).decode() for part in parts)
        assert status is None or int(code) == status, out + err
        return types.SimpleNamespace(out=out, err=err)

    def close(self):
        self.process.kill()
        self.process.communicate()
