"""The comparison with perf lets pass only what differs by design."""
import pytest
from comparing import comparable, move_samples_out_of_plts, plt_offsets, without_plt_names
from generator import Recording
from support import addresses, sear


def rows(first, second):
    return f"{first[0]:>10}  {first[1]}\n{second[0]:>10}  {second[1]}\n"


def branches(first, second):
    return (
        f"    90.00%  main\n"
        f"            |--{first[0]}--{first[1]}\n            |          under_{first[1]}\n"
        f"             --{second[0]}--{second[1]}\n                       under_{second[1]}\n"
    )


def folded(first, second):
    return f"    90.00%  main\n{first[0]} main;{first[1]}\n{second[0]} main;{second[1]}\n"


@pytest.mark.parametrize("text", [rows, branches, folded])
def test_only_ties_may_swap(text):
    one, tied, light = ("40.00%", "one"), ("40.00%", "two"), ("5.00%", "two")
    assert comparable(text(one, tied)) == comparable(text(tied, one))
    assert comparable(text(one, light)) != comparable(text(light, one))


def test_flat_stacks_may_swap_whatever_their_width():
    one, two = "           3.49%\n                a\n", "           40.70%\n                b\n"
    row = "    90.00%  main\n"
    assert comparable(row + one + two) == comparable(row + two + one) != comparable(row + two)


def test_only_frames_in_a_plt_lose_their_names(loop):
    recording = Recording().load(loop)
    recording.sample(addresses(loop)["leaf"], 1)
    recording.sample(0x400000 + plt_offsets(str(loop))[0][-1], 2)
    recording.sample(0x400010, 3)
    recording.write()

    def names():
        text = without_plt_names(sear("script", "-F", "ip,sym,dso").out, "perf.data")
        return text.split()[1::3]

    assert names() == ["leaf", "PLT", "[unknown]"]
    move_samples_out_of_plts("perf.data")
    assert names() == ["leaf", "leaf", "[unknown]"]
