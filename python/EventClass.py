"""Samples as objects, told apart by the size of their raw data."""
import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)


class PerfEvent:
    ev_type, event_num = EVTYPE_GENERIC, 0
    # The names of the raw data's 64-bit words, by the index of the first.
    words: dict[int, str] = {}

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> None:
        self.name, self.comm, self.dso, self.symbol, self.raw_buf = name, comm, dso, symbol, raw_buf
        for first, names in self.words.items():
            for index, word in enumerate(names.split(), first):
                setattr(self, word, struct.unpack_from("Q", raw_buf, 8 * index)[0])
        PerfEvent.event_num += 1

    def show(self) -> None:
        place = f"symbol={self.symbol:>24}, comm={self.comm:>8}, dso={self.dso:>12}"
        print(f"PMU event: name={self.name:>12}, {place}")


class PebsEvent(PerfEvent):
    ev_type = EVTYPE_PEBS
    words = {0: "flags ip ax bx cx dx si di bp sp"}


class PebsNHM(PebsEvent):
    ev_type = EVTYPE_PEBS_LL
    words = PebsEvent.words | {18: "status dla dse lat"}


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    kinds: dict[int, type[PerfEvent]] = {144: PebsEvent, 176: PebsNHM}
    return kinds.get(len(raw_buf), PerfEvent)(name, comm, dso, symbol, raw_buf)
