"""Machines with a PMU: a fake sysfs tree, and a preloaded model of the kernel's checks."""
import collections
import os
from pathlib import Path

import pytest
from machines import CORE_FORMAT, add_cpus, add_pmu, fake, write
from support import compile_program, need_root, need_sampling, sear

KERNELS = ["4.18", "5.10", "5.15", "6.1", "6.12"]
CORE, BIG, LITTLE, ATOM, IBS, SPE = 4, 8, 9, 10, 11, 12
Opened = collections.namedtuple(
    "Opened", "pmu type config config1 config3 precise fields period cpu leader"
)

INTEL_FORMAT = {**CORE_FORMAT, "any": "config:21", "ldlat": "config1:0-15"}
MEMORY = {"mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"}
PARTS = ["retiring", "bad-spec", "fe-bound", "be-bound"]
SKYLAKE = {
    **MEMORY,
    "instructions": "event=0xc0",
    "topdown-total-slots": "event=0x3c,any=1",
    "topdown-total-slots.scale": "2",
    "topdown-slots-issued": "event=0xe,umask=0x1",
    "topdown-slots-retired": "event=0xc2,umask=0x2",
    "topdown-fetch-bubbles": "event=0x9c,umask=0x1",
    "topdown-recovery-bubbles": "event=0xd,umask=0x1,any=1",
    "topdown-recovery-bubbles.scale": "2",
}
GOLDEN_COVE = {
    **MEMORY,
    "mem-loads-aux": "event=0x03,umask=0x82",
    "slots": "event=0x00,umask=0x4",
    **{f"topdown-{part}": f"event=0x00,umask={0x80 + n:#x}" for n, part in enumerate(PARTS)},
}
GRACEMONT = {
    "mem-loads": "event=0xd0,umask=0x5,ldlat=3",
    **{f"topdown-{part}": f"event={n}" for n, part in zip([0xC2, 0x73, 0x71, 0x74], PARTS)},
}
ARM = dict(cpu_cycles=0x11, inst_retired=8, l1d_cache=4, l1d_cache_refill=3, br_mis_pred=0x10)
NEOVERSE = dict(ARM, op_retired=0x3A, op_spec=0x3B, stall_slot=0x3F, br_retired=0x21)
NEOVERSE.update(stall_slot_backend=0x3D, stall_slot_frontend=0x3E)


def x86(vendor, family, model):
    text = f"vendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\nstepping : 1"
    write("proc/cpuinfo", text)


def add_arm_core(name, kind, codes, cpus, midr, **files):
    events = {event: f"event={code:#06x}" for event, code in codes.items()}
    formats = {"event": "config:0-15"}
    add_pmu(name, kind, formats, events, cpus=",".join(map(str, cpus)), **files)
    write("proc/cpuinfo", "processor : 0")
    for cpu in cpus:
        write(f"sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1", f"{midr:#018x}")


def skylake():
    x86("GenuineIntel", 6, 0x55)
    add_pmu("cpu", CORE, INTEL_FORMAT, SKYLAKE)
    return dict(DRIVER="intel", PRECISE=3, COUNTERS=7)


def sapphire_rapids():
    x86("GenuineIntel", 6, 0x8F)
    add_pmu("cpu", CORE, INTEL_FORMAT, GOLDEN_COVE)
    return dict(DRIVER="intel", PRECISE=3, COUNTERS=12, SLOTS=1, LOADS_AUX=1)


def alder_lake():
    x86("GenuineIntel", 6, 0x97)
    add_pmu("cpu_core", CORE, INTEL_FORMAT, GOLDEN_COVE, cpus="0")
    add_pmu("cpu_atom", ATOM, INTEL_FORMAT, GRACEMONT, cpus="1")
    return dict(DRIVER="intel", PRECISE=3, COUNTERS=9, SLOTS=1, LOADS_AUX=1, HYBRID=1)


def zen_4():
    x86("AuthenticAMD", 25, 0x11)
    add_pmu("cpu", CORE, {**CORE_FORMAT, "event": "config:0-7,32-35"})
    add_pmu("ibs_op", IBS, {"cnt_ctl": "config:19"})
    return dict(DRIVER="amd", COUNTERS=6)


def graviton(midr=0x411FD401, slots=8):
    add_arm_core("armv8_pmuv3_0", BIG, NEOVERSE, [0, 1], midr, **{"caps/slots": f"{slots:#010x}"})
    return dict(DRIVER="arm", COUNTERS=7)


def big_little():
    add_arm_core("armv8_cortex_a72", BIG, ARM, [0], 0x410FD083)
    add_arm_core("armv8_cortex_a53", LITTLE, dict(ARM, pc_write_retired=0xC), [1], 0x410FD034)
    return dict(DRIVER="arm", COUNTERS=7, HYBRID=1)


# With the first of the kernels that has a driver for each.
MACHINES = {skylake: "4.18", sapphire_rapids: "5.15", alder_lake: "5.15"}
MACHINES.update({zen_4: "5.15", graviton: "5.10", big_little: "4.18"})


def each_kernel(*machines):
    pairs = [(m, k) for m in machines or MACHINES for k in KERNELS[KERNELS.index(MACHINES[m]) :]]
    ids = [f"{machine.__name__}-{kernel}" for machine, kernel in pairs]
    return pytest.mark.parametrize("machine, kernel", pairs, ids=ids)


class Machine:
    """Its two CPUs are the first two of the real machine."""

    def __init__(self, profile, kernel="6.12", paranoid=0, **changes):
        need_root()
        need_sampling()
        if not {0, 1} <= os.sched_getaffinity(0):
            pytest.skip("this needs two CPUs")
        add_cpus([0, 1], lambda cpu: (0, 0, cpu))
        write("proc/sys/kernel/perf_event_paranoid", paranoid)
        write("proc/sys/kernel/cap_last_cap", 37 if kernel == "4.18" else 40)
        for name in ("self", "kallsyms", "iomem"):
            Path("proc", name).symlink_to(f"/proc/{name}")
        major, minor = map(int, kernel.split("."))
        settings = dict(profile(), KERNEL=100 * major + minor, PARANOID=paranoid, **changes)
        self.environment = fake(
            PROCFS_PATH=str(Path("proc").resolve()),
            LD_PRELOAD=str(compile_program("kernel_model.c", "-shared", "-fPIC", "-D_GNU_SOURCE")),
            ASAN_OPTIONS=os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            **{f"MODEL_{name}": str(value) for name, value in settings.items()},
        )

    def count(self, counts, pmu, percent=100):
        """Gives events of a PMU, by their config, a count and the share of the time they ran."""
        words = (
            f" {pmu}:{f'{config:#x}' if config else 0}={count}@{percent}"
            for config, count in counts.items()
        )
        self.environment["MODEL_COUNTS"] = self.environment.get("MODEL_COUNTS", "") + "".join(words)

    def sear(self, *words, **options):
        """`opened` has the hardware events that the kernel accepted, in trials too."""
        Path("opened").write_text("")
        done = sear(*words, env=self.environment, **options)
        lines = Path("opened").read_text().splitlines()
        done.opened = [e for e in (Opened(*map(int, line.split())) for line in lines) if e.pmu]
        return done

    def record(self, *words, **options):
        return self.sear("record", "-N", "-o", "perf.data", *words, **options)

    def stat(self, *words):
        """Each line's fields."""
        text = self.sear("stat", "-x;", *words, "true").err
        return [line.split(";") for line in text.splitlines() if ";" in line]

    def figures(self, *words):
        found = (row for row in self.stat(*words) if row[6])
        return {row[6].split()[-1]: float(row[5] or "nan") for row in found}
