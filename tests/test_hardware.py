"""Opening and counting hardware events, on models of real machines and kernels."""
import functools
import json
import re
from pathlib import Path

import pytest
from hardware import ATOM, BIG, CORE, IBS, LITTLE, SPE, Machine, each_kernel
from hardware import alder_lake, big_little, graviton, sapphire_rapids, skylake, zen_4
from machines import add_pmu, add_vendor_file, write
from support import sample_count, sear

WEIGHT, WEIGHT_STRUCT = 1 << 14, 1 << 24
SHARES = ["tma_retiring", "tma_bad_speculation", "tma_frontend_bound", "tma_backend_bound"]


@each_kernel()
def test_the_defaults_work(machine, kernel, threads):
    model = Machine(machine, kernel)
    pmus = {alder_lake: {CORE, ATOM}, big_little: {BIG, LITTLE}, graviton: {BIG}}.get(machine)
    done = model.record(threads, 0.02)
    assert "cpu-clock" not in done.err and sample_count() > 0
    sampling = [event for event in done.opened if event.period]
    precise = 0 if machine == zen_4 else 3
    assert {(e.pmu, e.precise) for e in sampling} == {(pmu, precise) for pmu in pmus or [CORE]}
    counts = [row[0] for row in model.stat("-e", "cycles,instructions")]
    assert len(counts) == 2 * len(pmus or [CORE]) and all(map(str.isdigit, counts))


@each_kernel(skylake, sapphire_rapids, alder_lake)
def test_memory_samples_are_precise_and_weighed(machine, kernel):
    opened = Machine(machine, kernel).sear("mem", "record", "-o", "perf.data", "true").opened
    assert 0x1CD in {event.config for event in opened}
    weight = WEIGHT if kernel in ("4.18", "5.10") else WEIGHT_STRUCT
    assert {(e.precise, e.fields & (WEIGHT | WEIGHT_STRUCT)) for e in opened} == {(3, weight)}


@pytest.mark.parametrize("kernel", ["5.10", "6.12"])
def test_memory_is_not_recorded_without_addresses(kernel):
    done = Machine(skylake, kernel, PRECISE=0).sear("mem", "record", "-o", "x", "true", status=1)
    assert "no precise sampling" in done.err


@each_kernel(big_little)
def test_each_kind_of_arm_core_gets_its_own_event(machine, kernel):
    model = Machine(machine, kernel)
    own_codes = kernel != "6.12"
    model.count({8 if own_codes else 1: 700}, BIG)
    model.count({8 if own_codes else 1: 300}, LITTLE)
    rows = model.stat("-e", "instructions,L1-dcache-prefetch-misses")
    assert {row[2]: row[0] for row in rows[:2]} == {
        "armv8_cortex_a72/instructions/": "700",
        "armv8_cortex_a53/instructions/": "300",
    }
    assert [row[0] == "<not supported>" for row in rows[2:]] == [own_codes] * 2


@pytest.mark.parametrize("event", [[], ["-e", "cycles:P"]])
def test_branches_are_never_asked_of_ibs(event):
    opened = Machine(zen_4, "6.1").record("-a", "-b", "-F", 1, *event, "true").opened
    assert {each.pmu for each in opened} == {CORE}


def test_amd_takes_what_precision_there_is():
    model = Machine(zen_4, "6.1")
    (event, _) = model.record("-e", "instructions:P", "true").opened
    assert (event.pmu, event.precise) == (CORE, 0)
    for words in (["record", "-e", "cycles:pp"], ["mem", "record"]):
        refusal = model.sear(*words, "-o", "x", "true", status=1).err
        assert "IBS samples only whole CPUs, not a process. Add -a" in refusal
        assert {e.pmu for e in model.sear(*words, "-o", "x", "-a", "true").opened} == {IBS}
    assert (
        "Leave out the modifiers u and k" in model.record("-e", "ibs_op//u", "true", status=1).err
    )


@pytest.mark.parametrize(
    "changes, words, status, message",
    [
        (dict(PRECISE=0), "-e cycles:pp", 1, "has this event, but takes no p modifier"),
        (dict(PRECISE=2), "-e cycles:ppp", 1, "takes at most the modifier pp "),
        (dict(NO_INTERRUPT=1), "", 0, "its PMU counts, but has no interrupt"),
        (dict(NO_INTERRUPT=1), "-e instructions", 1, "counts it, but cannot sample"),
        (dict(COUNTERS=1), "-e {instructions,cycles}", 1, "does not fit in the group of instr"),
        (dict(kernel="5.10"), "--data-page-size", 1, "--data-page-size needs Linux 5.11"),
        (dict(kernel="4.18"), "--all-cgroups", 1, "--all-cgroups needs Linux 5.7"),
        (dict(kernel="6.1"), "-e cpu/event=1,config3=1/", 1, "config3 needs Linux 6.3"),
        (dict(paranoid=3), "", 1, "CAP_SYS_ADMIN"),
        (dict(paranoid=2, kernel="4.18"), "-a", 1, "CAP_SYS_ADMIN"),
        (dict(paranoid=2), "-a", 1, "CAP_PERFMON"),
    ],
)
def test_a_refusal_names_its_cause(changes, words, status, message):
    said = Machine(skylake, **changes).record(*words.split(), "true", status=status).err
    assert message in said and "no hardware" not in said


def test_config3_reaches_the_kernel():
    model = Machine(graviton)
    add_pmu("unit", SPE, {"filter": "config3:4-7"})
    (event,) = model.sear("stat", "-e", "unit/filter=3/", "true").opened
    assert event.config3 == 0x30


def test_bts_is_refused_by_name():
    model = Machine(skylake)
    add_pmu("intel_bts", SPE, {})
    assert "BTS is not supported" in model.record("-e", "intel_bts//", "true", status=129).err


@pytest.mark.parametrize(
    "machine, pmus", [(skylake, [CORE]), (alder_lake, [CORE, ATOM]), (graviton, [BIG])]
)
def test_a_generic_event_inside_the_cores_slashes(machine, pmus):
    model = Machine(machine, "6.1")
    for pmu in pmus:
        model.count({0x11 if pmu == BIG else 0: pmu}, pmu)
    assert [row[0] for row in model.stat("-e", "cpu/cycles/")] == list(map(str, pmus))


@pytest.mark.parametrize("cpu, pmu", [(0, CORE), (1, ATOM)])
def test_cpus_of_one_kind(cpu, pmu):
    model = Machine(alder_lake)
    done = model.record("-C", cpu, "-F", 10, "-e", "{cycles,instructions}", "true")
    assert [(e.pmu, e.leader) for e in done.opened] == [(pmu, -1), (pmu, 0)]
    assert "left out" not in done.err and len(sear("evlist").out.splitlines()) == 2
    assert "<not counted>" in [row[0] for row in model.stat("-C", cpu, "-e", "cycles")]
    other = f"cpu_{'core' if cpu else 'atom'}/cycles/"
    rows = model.stat("-C", cpu, "-e", f"{{{other},cs}}")
    assert rows[0][0] == "<not counted>" and rows[1][0].isdigit()
    model.record("-C", cpu, "-F", 10, "-e", "{cycles,cs}:D", "true")
    assert re.search(r"\{cpu_\w+/cycles/\w*,cs\S*\}", sear("evlist", "-g").out)
    assert "none of the chosen CPUs" in model.record("-C", cpu, "-e", other, "true", status=1).err


def shares(model):
    figures = model.figures("--topdown")
    return [figures.pop(name) for name in SHARES] + list(figures.values())


def test_top_down_takes_the_scales_of_events():
    model = Machine(skylake)
    model.count({0x20003C: 500, 0x10E: 580, 0x2C2: 500, 0x19C: 200, 0x20010D: 10}, CORE)
    assert shares(model) == [50, 10, 20, 20]


def test_top_down_on_both_kinds_of_core():
    model = Machine(alder_lake)
    model.count({0x400: 6000, 0x8000: 3000, 0x8100: 600, 0x8200: 1200, 0x8300: 1200}, CORE, 60)
    model.count({0xC2: 1000, 0x73: 400, 0x71: 800, 0x74: 1800}, ATOM, 40)
    assert shares(model) == [40, 10, 20, 30]


def test_top_down_on_zen():
    model = Machine(zen_4)
    stalls = {0x1000001A0: 1200, 0x100001EA0: 600, 0x1000060A0: 600}
    model.count({0x76: 1000, 0xC1: 3000, 0x7AA: 3600, **stalls}, CORE)
    assert shares(model) == [50, 10, 20, 10, 10]


@pytest.mark.parametrize(
    "midr, slots, stalls, expected",
    [
        (0x411FD401, 8, (4000, 1600, 2400), [40, 14, 16, 30]),
        (0x410FD4F1, 8, (4000, 1600, 2400), [40, 14, 19, 27]),
        (0x410FD493, 5, (2500, 1000, 1500), [40, 14, 19, 27]),
        (0x410FD490, 5, (3500, 2000, 1500), [40, 14, 19, 27]),
        (0x410FD8E0, 5, (2500, 1000, 1500), [40, 10, 20, 30]),
    ],
)
def test_top_down_on_neoverse(midr, slots, stalls, expected):
    model = Machine(functools.partial(graviton, midr, slots))
    model.count({0x11: 1000, 0x3A: 800, 0x3B: 1000, 0x10: 10}, BIG)
    model.count(dict(zip((0x3F, 0x3E, 0x3D), stalls)), BIG)
    assert shares(model) == expected


@pytest.mark.parametrize("turns", [1, 2])
def test_a_metric_weighs_each_kind_of_core_by_its_time(turns):
    model = Machine(alder_lake)
    model.count({0: 600 // turns, 1: 1800 // turns}, CORE, 60 // turns)
    model.count({0: 400 // turns, 1: 400 // turns}, ATOM, 40 // turns)
    add_vendor_file("events/a.json", {"MetricName": "all", "MetricExpr": "instructions"})
    model.environment["SEAR_PMU_EVENTS"] = "events"
    assert model.figures("-M", "IPC,all") == {"IPC": 2.2, "all": 2200}


@pytest.mark.parametrize("options, total", [([], "1000"), (["-a"], "2000"), (["-r", "2"], "1000")])
def test_stat_merges_the_kinds_of_core(options, total):
    model = Machine(alder_lake)
    model.count({0: 600, 1: 1800}, CORE, 60)
    model.count({0: 400, 1: 400}, ATOM, 40)
    rows = model.stat("--hybrid-merge", *options, "-e", "cycles:u,instructions:u,cycles:u")
    assert [row[2] for row in rows] == ["cycles:u", "instructions:u", "cycles:u"]
    assert rows[0][0] == rows[2][0] == total and rows[1][-2] == (
        "2.00" if "-a" in options else "2.20"
    )


@pytest.mark.parametrize("machine", [sapphire_rapids, alder_lake])
@pytest.mark.parametrize(
    "words",
    [
        "-e topdown-retiring",
        "-e topdown-retiring,cycles,slots,topdown-be-bound",
        "-e topdown-retiring:u -e slots -e topdown-retiring",
        "-e {topdown-retiring,instructions,TOPDOWN.SLOTS}",
        "-e {cycles,cpu/event=0,umask=0x80/}:u",
        "-e {topdown-retiring,r1,r2,r3,r5,r6,r7,r8,r9,ra,rb,rc,rd}:W",
        "-e cycles,topdown-retiring --group",
        "-e cycles -M retiring --group",
        "-M retiring",
        "-M retiring --metric-no-group",
    ],
)
def test_the_slots_lead_the_shares(machine, words):
    model = Machine(machine)
    unit = {"Unit": "cpu_core"} if machine == alder_lake else {}
    add_vendor_file(
        "events/a.json",
        {"EventName": "TOPDOWN.SLOTS", "UMask": "0x4", **unit},
        {"MetricName": "retiring", "MetricExpr": r"topdown\-retiring / TOPDOWN.SLOTS", **unit},
    )
    model.environment["SEAR_PMU_EVENTS"] = "events"
    model.count({0x400: 1000, 0x8000: 250}, CORE)
    rows = model.stat(*words.split())
    assert "250" in [row[0] for row in rows] and all(row[0].isdigit() for row in rows)
    assert "-M" not in words or [row[5] for row in rows if row[6]] == ["0.25"]


def test_a_refused_share_leaves_the_others_their_slots():
    model = Machine(sapphire_rapids)
    model.count({0x8000: 25, 0x8100: 7}, CORE)
    events = "{topdown-retiring,topdown-fe-bound:pp,topdown-bad-spec,cycles:pp}"
    counts = {row[2]: row[0] for row in model.stat("-e", events)}
    assert (counts["topdown-retiring"], counts["topdown-bad-spec"]) == ("25", "7")
    assert "does not fit" not in model.sear("stat", "-e", events, "true").err


def test_a_group_counts_software_events_on_both_kinds():
    rows = Machine(alder_lake).stat("-a", "-A", "-e", "{cycles,cpu-clock}")
    clocks = {row[0]: float(row[1]) for row in rows if row[3] == "cpu-clock"}
    assert set(clocks) == {"CPU0", "CPU1"} and all(clocks.values())


def test_the_group_option_takes_in_metrics_or_says_why_not():
    model = Machine(skylake)
    add_vendor_file("events/a.json", dict(MetricName="m", MetricExpr="instructions / branches"))
    model.environment["SEAR_PMU_EVENTS"] = "events"
    done = model.sear("stat", "-e", "cycles", "-M", "m", "--group", "true")
    assert [event.leader < 0 for event in done.opened[-3:]] == [True, False, False]
    done = model.sear("stat", "-e", "duration_time", "-M", "m", "--group", "true")
    assert "--group leaves out the events of these metrics" in done.err


def test_both_kinds_of_an_event_get_its_cgroup():
    model = Machine(alder_lake)
    Path("proc/mounts").symlink_to("/proc/mounts")
    rows = model.stat("-a", "-e", "cycles,cs,faults", "-G", "/,,/")
    expected = ["cpu_core/cycles/", "cpu_atom/cycles/", "faults"]
    assert sorted(row[2] for row in rows if row[3] == "/") == sorted(expected)


@pytest.mark.parametrize("metrics", [[], ["--topdown"]])
def test_cgroups_go_by_the_typed_order(metrics):
    words = ["-a", "-e", "topdown-retiring,cycles,cs", "-G", "/,,/", *metrics]
    model = Machine(sapphire_rapids)
    Path("proc/mounts").symlink_to("/proc/mounts")
    rows = model.stat(*words)
    assert [row[2] for row in rows if row[3] == "/"] == ["slots", "topdown-retiring", "cs"]


def test_a_kind_that_lacks_an_event_is_left_out_of_that_metric_only():
    model = Machine(alder_lake)
    model.count({0: 600, 0x10000: 60}, CORE, 60)
    model.count({0: 200}, ATOM, 40)
    loads = dict(MetricName="loads", MetricExpr=r"L1\-dcache\-loads")
    add_vendor_file("events/a.json", loads)
    model.environment["SEAR_PMU_EVENTS"] = "events"
    assert model.figures("-M", "l1d_miss_rate,loads") == {"l1d_miss_rate": 10, "loads": 800}


def test_a_metrics_clock_runs_on_every_kind():
    rows = Machine(alder_lake).stat("-a", "-A", "-M", "GHz")
    assert [row[0] for row in rows if row[3] == "task-clock" and row[1][0] != "<"] == [
        "CPU0",
        "CPU1",
    ]


def test_shares_are_read_at_another_events_samples():
    model = Machine(sapphire_rapids)
    opened = model.record("-e", "{cycles,topdown-retiring}:S", "true").opened
    assert {(e.config, e.period > 0) for e in opened} == {
        (0x400, False),
        (0x8000, False),
        (0, True),
    }
    assert (
        "counted, but not sampled" in model.record("-e", "topdown-retiring", "true", status=1).err
    )


def test_names_from_libpfm():
    model = Machine(sapphire_rapids)
    model.environment["LIBPFM_FORCE_PMU"] = "spr"
    for name, codes in {
        "mem_load_retired.l3_miss": (0x20D1, 0),
        "cpu/MEM_LOAD_RETIRED.L3_MISS,cmask=1/u": (0x10020D1, 0),
        "topdown.bad_spec_slots": (0x4A4, 0),
        "ocr.demand_data_rd.l3_miss": (0x12A, 0x3FBFC00001),
    }.items():
        (event,) = model.sear("stat", "-e", name, "true").opened
        assert (event.config, event.config1) == codes
    (entry,) = json.loads(model.sear("list", "--json", "mem_load_retired.l3_miss").out)
    assert entry["Encoding"] == "cpu/config=0x20d1/"
    typo = model.sear("stat", "-e", "mem_load_retired.l3_mis", "true", status=129).err
    assert "Did you mean 'mem_load_retired.l3_miss'?" in typo
    assert "--pmu-events" in model.sear("stat", "-e", "unc_no.such_thing", "true", status=129).err


def encodings(model):
    model.environment["SEAR_PMU_EVENTS"] = "events"
    entries = json.loads(model.sear("list", "--json", "pmu").out)
    return {e["Encoding"] for e in entries if e["EventType"] == "Vendor event"}


def test_every_field_of_a_vendors_event_is_kept():
    model = Machine(zen_4)
    add_pmu("amd_l3", 20, cpumask="0")
    add_pmu("amd_umc_0", 21, cpumask="0")
    fields = dict(EnAllCores="0x1", EnAllSlices="0x1", SliceId="0x3", ThreadMask="0x3")
    add_vendor_file(
        "events/a.json",
        dict(EventName="l3", EventCode="0x04", Unit="L3PMC", **fields),
        dict(EventName="umc", EventCode="0x0a", Unit="UMCPMC", RdWrMask="0x1"),
    )
    assert {text for text in encodings(model) if text.startswith("amd")} == {
        "amd_l3/event=0x4,enallcores=0x1,enallslices=0x1,sliceid=0x3,threadmask=0x3/",
        "amd_umc_0/event=0xa,rdwrmask=0x1/",
    }


def test_each_arm_core_and_chip_has_its_own_table():
    model = Machine(big_little)
    add_pmu("arm_cmn_0", 20, cpumask="0", identifier="43601")
    add_pmu("arm_cmn_1", 21, cpumask="0", identifier="99999")
    add_pmu("hisi_sccl3_l3c7", 22, cpumask="0")
    write("events/mapfile.csv", "0x00000000410fd030,v1,arm/a53\n0x00000000410fd080,v1,arm/a72")
    add_vendor_file("events/common.json", dict(EventName="SHARED", EventCode="0x40"))
    add_vendor_file("events/arm/a53/a.json", dict(ArchStdEvent="shared"))
    add_vendor_file(
        "events/arm/a72/a.json",
        dict(EventName="own", EventCode="0x41"),
        dict(EventName="l3c", ConfigCode="0x0", Unit="hisi_sccl,l3c"),
    )
    mesh = dict(EventName="mesh", EventidCode="0x1", NodeType="0x5", Unit="arm_cmn")
    add_vendor_file("events/arm/cmn/sys/a.json", dict(mesh, Compat="(434|436).*"))
    assert encodings(model) == {
        "armv8_cortex_a53/event=0x40/",
        "armv8_cortex_a72/event=0x41/",
        "hisi_sccl3_l3c7/config=0/",
        "arm_cmn_0/eventid=0x1,type=0x5/",
    }


def test_each_kind_of_core_has_its_own_metrics():
    model = Machine(alder_lake)
    model.count({1: 30}, CORE)
    model.count({1: 7}, ATOM)
    entries = [
        dict(MetricName=name, MetricExpr=text, Unit=unit)
        for unit, factor in [("cpu_atom", 2), ("cpu_core", 3)]
        for name, text in [("m", "part + 1"), ("part", f"instructions * {factor}")]
    ]
    add_vendor_file("events/a.json", *entries, dict(MetricName="slow", MetricExpr="r1:R * 2"))
    model.environment["SEAR_PMU_EVENTS"] = "events"
    assert [(row[0], row[5]) for row in model.stat("-M", "m")] == [("7", "15.00"), ("30", "91.00")]
    assert [row[5] for row in model.stat("-M", "m", "--cputype", "core")] == ["91.00"]
    assert re.search("slow has no value.* latencies", model.sear("stat", "-M", "slow", "true").err)


def test_constants_of_the_machine():
    model = Machine(graviton)
    text = "#slots + 10 * #has_pmem + 100 * strcmp_cpuid_str(0x410fd400)"
    text += " + 1000 * strcmp_cpuid_str(0x411fd402) + (0.5 if #system_tsc_freq > 1e8 else 0)"
    add_vendor_file("events/a.json", dict(MetricName="m", MetricExpr=text))
    model.environment["SEAR_PMU_EVENTS"] = "events"
    assert model.figures("-M", "m") == {"m": 108.5}
    write("sys/firmware/acpi/tables/NFIT", "")
    assert model.figures("-M", "m") == {"m": 118.5}


@pytest.mark.parametrize("count, verdict", [(6_000_100, "Ok"), (3_000_000, "FAILED")])
def test_the_self_test_knows_a_wrong_count(count, verdict):
    model = Machine(alder_lake)
    model.count({1: count}, CORE, 60)
    model.count({1: 4_000_000}, ATOM, 40)
    done = model.sear("test", status=int(verdict == "FAILED"))
    assert re.search(f"known length +: {verdict}", done.out)
