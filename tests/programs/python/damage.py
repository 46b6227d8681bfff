"""Damages the interpreter's frames, spins without returning through them, and mends them."""
import ctypes
import random
import sys
import time

# Where a frame object of 3.11 points at its frame, and where that has its code and its caller.
FRAME, CODE, PREVIOUS = 24, 32, 48
NAME, LINES = 128, 136


def word(address):
    return ctypes.c_uint64.from_address(address)


def spin(place, value):
    kept, place.value = place.value, value
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        for step in range(3000):
            step *= step
    place.value = kept


def victim():
    frame, code = word(id(sys._getframe()) + FRAME).value, id(victim.__code__)
    noise = ctypes.create_string_buffer(random.Random(1).randbytes(4096))
    for value in 8, 2**63, ctypes.addressof(noise), frame:
        for place in frame + CODE, frame + PREVIOUS, code + NAME, code + LINES:
            spin(word(place), value)


victim()
