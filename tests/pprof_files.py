"""Makes up pprof files."""


def varint(number):
    number %= 1 << 64
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(*fields):
    """Each field is its number, and a number or bytes."""
    return b"".join(
        varint(n << 3) + varint(v)
        if isinstance(v, int)
        else varint(n << 3 | 2) + varint(len(v)) + v
        for n, v in fields
    )


def made_up(*more, samples=(((1, 2), 30), ((2,), 10)), unit=b"milliseconds", name=b"inner"):
    """Locations 1 and 2 lie in the functions `name` and outer. No binary is known."""
    strings = [b"", b"delay", unit, name, b"outer", b"a.py"]
    return message(
        (1, message((1, 1), (2, 2))),
        *((2, message(*((1, at) for at in stack), (2, value))) for stack, value in samples),
        *((4, message((1, n), (4, message((1, n), (2, 10 * n))))) for n in (1, 2)),
        *((5, message((1, n), (2, n + 2), (4, 5))) for n in (1, 2)),
        *((6, text) for text in strings),
        *more,
    )
