"""A wall-clock profile gives no time to threads that are gone."""
import re

from support import compile_program, record, sear


def test_the_id_that_a_thread_gives_up_in_an_exec():
    program = compile_program("thread_execs.c", "-pthread")
    # With :u, time on a CPU that has no samples is counted as time in the kernel.
    record("--wall", "-e", "cpu-clock:u", program, "sleep", "0.3")
    text = sear("script", "--show-task-events", "-G", "-F", "tid,time,event").out
    before, after = text.split("PERF_RECORD_COMM exec: sleep")
    first, caller = re.search(r"PERF_RECORD_FORK\((\d+):(\d+)\)", before).groups()
    exec_time = float(before.split()[-1].rstrip(":"))
    samples = re.findall(r"(\d+) +(\S+): +wall-clock", after)
    assert first != caller
    assert {tid for tid, time in samples if float(time) > exec_time} == {first}
