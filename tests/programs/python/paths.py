"""Each leaf is reached by one path, which PATHS in test_python.py gives. The argument is the CPU
time for each."""
import asyncio
import os
import sys
import threading
import time
import zlib

SECONDS = float(sys.argv[1])


def repeat(work):
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        work()


def weigh(item):
    return sum_to(100) * item


def sum_to(count):
    total = 0
    while count:
        total, count = total + count, count - 1
    return total


def arrange():
    sorted(range(100), key=weigh)


def squeeze():
    zlib.compress(repr(list(range(5000))).encode(), 9)


def produce():
    for step in range(3000):
        yield step * step % 7


def relay():
    yield from produce()


def consume():
    return sum(relay())


async def crunch():
    for step in range(3000):
        step *= step


async def serve():
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        await crunch()
        await asyncio.sleep(0)


class Größe:
    def __init__(self):
        for step in range(3000):
            self.step = step


def 测量():
    Größe()


def recur(depth):
    return recur(depth - 1) if depth else [step * step for step in range(5000)]


def replace_code():
    """Each function is freed, and the next is likely to get its place and its names' places."""
    for name in "left", "rite":
        names = {}
        text = f"def {name}_in():\n  for step in range(9000): step *= step\n"
        text += f"def {name}_on(): {name}_in()\n"
        exec(compile(text, f"<{name}>", "exec"), names)
        names[f"{name}_on"]()
        names.clear()


def recover():
    for step in range(3000):
        step *= step


def catch():
    try:
        yield
    except KeyError:
        recover()
    yield


def pass_on():
    yield from catch()


def interrupt():
    generator = pass_on()
    next(generator)
    generator.throw(KeyError())


def in_thread():
    for step in range(3000):
        step *= step


def in_child():
    for step in range(3000):
        step *= step


def main():
    child = os.fork()
    if not child:
        repeat(in_child)
        os._exit(0)
    thread = threading.Thread(target=repeat, args=[in_thread])
    thread.start()
    for work in arrange, squeeze, consume, 测量, lambda: recur(300), replace_code, interrupt:
        repeat(work)
    asyncio.run(serve())
    thread.join()
    os.waitpid(child, 0)


main()
