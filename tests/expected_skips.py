"""The reasons for which a test may skip in CI. Under --strict-skips any other is a failure.

Each says what the machine lacks, which a test learns from the kernel or another tool, never from
sear. What `tools/install-packages` installs is not here: in CI it must be there.
"""
import platform
import re

REASONS = [
    # Privileges, and what a sandbox or the kernel withholds.
    r"this needs root",
    r"this needs kernel\.perf_event_paranoid to be 2",
    r"this needs BPF, and .*",
    r"this user cannot sample( the kernel)?",
    r"tracefs cannot be read",
    r"this kernel has no uprobes.*",
    r"this kernel runs no 32-bit programs",
    r"this machine has no hardware watchpoints",
    r"this needs a machine without a PMU",
    r"this needs two CPUs",
    r"this needs the machine's own process ids",
    r"(mount|pid|user) namespaces are not allowed here",
    r"no cgroup can be made here",
    r"priorities cannot be raised from 0 here",
    r"this sandbox allows no real-time priority",
    r"Yama may keep a user from reading .*",
    # Files that are not part of the repository.
    r"there is no corpus in .*",
    r"\.\./shared/cases is not there",
    # Tools that are used only where they are already installed.
    r"(samply|rustc|node|npm|javac?|micromamba) is not installed",
    r"\S+ cannot be fetched",
    r"rustc has no toolchain",
    r"this JVM cannot write a map",
    # What is tested in another of CI's builds.
    r"this needs a build with(out)? sanitizers",
]
if platform.machine() != "x86_64":
    REASONS += [r".* x86-64", r".*(-m32|i386).*"]


def is_expected(reason):
    return any(re.fullmatch(pattern, reason) for pattern in REASONS)
