"""What a program could notice of being traced. It runs the functions that its arguments name, and
prints what each has found. First it works until it is traced, unless they start with "untraced"."""
import ctypes
import errno
import faulthandler
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
import zlib

libc = ctypes.CDLL(None, use_errno=True)


def status(field, task="self"):
    with open(f"/proc/{task}/status") as file:
        return next(line.split()[1] for line in file if line.startswith(field + ":"))


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def be_traced():
    while status("TracerPid") == "0":
        spin(0.001)
    spin(0.01)


def in_child(function):
    return os.fork() or os._exit(function() or 0)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def is_in_call(pid, name):
    number = {"read": "0", "sigtimedwait": "128", "epoll_wait": "232"}[name]
    with open(f"/proc/{pid}/syscall") as file:
        return file.read().split()[0] == number


def pester(name, signals):
    """Sends the signals again and again while the main thread is in that call."""
    parent = os.getpid()

    def send():
        while True:
            time.sleep(0.005)
            if is_in_call(parent, name):
                for number in signals:
                    os.kill(parent, number)

    child = in_child(send)
    return lambda: (os.kill(child, signal.SIGKILL), exit_code(child))


def timed(name, call):
    """With a timeout that started anew at each signal, this would never end."""
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    stop = pester(name, [signal.SIGCHLD, signal.SIGWINCH, signal.SIGUSR2, signal.SIGCONT])
    began = time.monotonic()
    result = call()
    found = errno.errorcode[ctypes.get_errno()] if result < 0 else result
    lasted = time.monotonic() - began
    stop()
    return [found, lasted >= 0.1]


def epoll_timeout():
    with select.epoll() as poller:
        events = ctypes.create_string_buffer(12)
        return timed("epoll_wait", lambda: libc.epoll_wait(poller.fileno(), events, 1, 100))


def signal_timeout():
    timeout = (ctypes.c_long * 2)(0, 100_000_000)
    nothing = ctypes.create_string_buffer(128)
    return timed("sigtimedwait", lambda: libc.sigtimedwait(nothing, None, timeout))


def epoll_with_handler():
    signal.signal(signal.SIGUSR1, lambda *_: None)
    stop = pester("epoll_wait", [signal.SIGWINCH, signal.SIGUSR1])
    with select.epoll() as poller:
        libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(12), 1, -1)
    stop()
    return errno.errorcode[ctypes.get_errno()]


def long_write():
    data, got = os.urandom(1 << 19), []
    reader, writer = os.pipe()

    def read():
        os.close(writer)
        while part := os.read(reader, 1 << 15):
            got.append(part)
            os.kill(os.getppid(), signal.SIGCHLD)
            time.sleep(0.002)
        return int(b"".join(got) != data)

    child = in_child(read)
    written = os.write(writer, data)
    os.close(writer)
    return [written == len(data), exit_code(child)]


def own_urgent_signals():
    seen = []
    signal.signal(signal.SIGURG, lambda *_: seen.append(1))
    for _ in range(5):
        spin(0.005)
        signal.raise_signal(signal.SIGURG)
    signal.signal(signal.SIGURG, signal.SIG_DFL)
    return len(seen)


def handlers_beside_busy_thread():
    """The main thread must wake for each, though the other thread is in and out of stops."""
    handled, done = os.pipe(), threading.Event()
    reader, writer = os.pipe()
    parent = os.getpid()

    def send():
        os.close(writer)
        while os.read(reader, 1):
            while not is_in_call(parent, "read"):
                pass
            os.kill(parent, signal.SIGUSR1)

    def work():
        data = os.urandom(1 << 18)
        while not done.is_set():
            zlib.compress(data)

    child, thread = in_child(send), threading.Thread(target=work)
    signal.signal(signal.SIGUSR1, lambda *_: os.write(handled[1], b"."))
    thread.start()
    for _ in range(300):
        os.write(writer, b".")
        os.read(handled[0], 1)
    done.set()
    thread.join()
    os.close(writer)
    return exit_code(child)


def stopped_child():
    def stop():
        be_traced()
        os.kill(os.getpid(), signal.SIGSTOP)
        be_traced()
        return 7

    child = in_child(stop)
    number = os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1])
    while status("TracerPid", child) != "0" or status("State", child) != "T":
        time.sleep(0.001)
    os.kill(child, signal.SIGCONT)
    return [signal.Signals(number).name, exit_code(child)]


def killed_child():
    def die():
        be_traced()
        threading.Thread(target=spin, args=[60]).start()
        os.kill(os.getpid(), signal.SIGTERM)
        spin(60)

    return exit_code(in_child(die))


def exec_from_thread():
    def start():
        be_traced()
        threading.Thread(target=os.execv, args=["/bin/sh", ["sh", "-c", "exit 9"]]).start()
        spin(60)

    return exit_code(in_child(start))


def privileges():
    """./id is set-user-ID. It is started by a first thread, by another, and as a subprocess."""
    reader, writer = os.pipe()
    command = ["./id", ["id", "-u"]]

    def start(by_thread):
        be_traced()
        os.dup2(writer, 1)
        threading.Thread(target=os.execv, args=command).start() if by_thread else os.execv(*command)
        time.sleep(60)

    for by_thread in (False, True):
        exit_code(in_child(lambda: start(by_thread)))
    found = os.read(reader, 100) + subprocess.check_output(["./id", "-u"])
    return [int(each) for each in found.split()]


def shallow():
    spin(0.15)


def deep(levels):
    """Each level is a native call too."""
    return list(map(deep, [levels - 1])) if levels else spin(0.15)


def blocking():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    spin(0.15)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGURG])


def forked():
    return exit_code(in_child(lambda: (be_traced(), shallow())[1]))


def threaded():
    thread = threading.Thread(target=deep, args=[200])
    thread.start()
    thread.join()


def turns():
    """Two functions that take turns much faster than the samples, each with its own native call."""
    data = os.urandom(1 << 16)

    def checks():
        zlib.crc32(data)

    def sums():
        zlib.adler32(data)

    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        for _ in range(20):
            checks()
            sums()


def cpu_time():
    return time.process_time()


def undumpable():
    set_dumpable = 4
    libc.prctl(set_dumpable, 0)
    spin(0.15)


def debugged():
    trace_me = 0

    def work():
        while libc.ptrace(trace_me, 0, 0, 0):
            os.kill(os.getpid(), signal.SIGSTOP)
        spin(0.15)

    child = in_child(work)
    while os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
        os.kill(child, signal.SIGCONT)


def endless():
    """Makes a file with its id, and another at each signal."""
    for name in ("SIGTSTP", "SIGUSR1"):
        signal.signal(getattr(signal, name), lambda *_, name=name: open(name, "w").close())
    with open("pid.new", "w") as file:
        file.write(str(os.getpid()))
    os.rename("pid.new", "pid")
    while not os.path.exists("enough"):
        spin(0.001)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(100, exit=True)
    if sys.argv[1] == "untraced":
        del sys.argv[1]
    else:
        be_traced()
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
    sys.exit(5)
