"""The records of a jitdump file, for x86-64."""
import struct

HEADER = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
HEADER_OF_V8 = struct.pack("<6IQQ", 0x4A695444, 1, 40, 62, 0xDEADBEEF, 1, 0, 0)
# Unwind instructions: from the fifth byte on, the frame takes 16 bytes.
FRAME_OF_16 = bytes([0x44, 0x0E, 16])


def record(kind, time, body):
    return struct.pack("<IIQ", kind, 16 + len(body), time) + body


def load(time, address, name, code, index=1):
    fields = struct.pack("<IIQQQQ", 1, 1, address, address, len(code), index)
    return record(0, time, fields + name.encode() + b"\0" + code)


def move(time, old, new, size, index=1):
    return record(1, time, struct.pack("<IIQQQQQ", 1, 1, new, old, new, size, index))


def lines(time, address, rows):
    """A row is a distance from the address, a line and a file."""
    body = struct.pack("<QQ", address, len(rows))
    for distance, line, file in rows:
        body += struct.pack("<QII", address + distance, line, 0) + file.encode("latin-1") + b"\0"
    return record(2, time, body)


def unwinding(time, code_size, instructions, displaced=0):
    common = b"\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"
    table = struct.pack("<I", len(common)) + common
    start = displaced - (code_size + 7) // 8 * 8 - len(table) - 8
    entry = struct.pack("<IiIB", len(table) + 4, start, code_size - displaced, 0) + instructions
    entry += bytes(-len(entry) % 4)
    table += struct.pack("<I", len(entry)) + entry + bytes(4)
    return record(4, time, struct.pack("<QQQ", len(table) + 20, 20, 0) + table + bytes(20))
