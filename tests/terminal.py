"""A shell in tmux, to type into and to read the screen of."""
import contextlib
import os
import re
import shlex
import subprocess
import time
import uuid

from support import SANITIZER_EXIT, SEAR, task_fields, wait_until


def highlighted(screen):
    lines = (line for line in screen.splitlines() if re.search(r"\[(\d+;)*7m", line))
    return re.sub(r"\x1b\[[\d;]*m", "", next(lines, ""))


class Terminal:
    def __init__(self, width=80, height=24, **environment):
        # A server that has been told to end may still answer at its name, and then go.
        name = f"sear-test-{uuid.uuid4().hex}"
        self.marks = 0
        self.tmux = ["tmux", "-u", "-L", name, "-f", os.devnull]
        variables = {"LC_ALL": "C.UTF-8", "PS1": "$ ", "HISTFILE": os.devnull, **environment}
        shell = shlex.join(["env", *(f"{k}={v}" for k, v in variables.items()), "bash", "--norc"])
        self.call("new-session", "-d", "-x", width, "-y", height, shell)
        self.shows("$")

    def call(self, *words):
        words = [*self.tmux, *map(str, words)]
        return subprocess.run(words, capture_output=True, check=True, text=True).stdout

    def close(self):
        socket = self.call("display-message", "-p", "#{socket_path}").strip()
        self.call("kill-server")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(socket)

    def type(self, line):
        self.call("send-keys", "-l", "--", line)
        return self.press("Enter")

    def run(self, *words):
        return self.type(f"clear; {shlex.join(map(str, [SEAR, *words]))}; echo status=$?")

    def press(self, *keys):
        for key in keys:
            self.call("send-keys", "--", key)
            if key == "Escape":
                time.sleep(0.1)
        return self

    def glimpse(self, *options):
        """It may be half drawn."""
        return self.call("capture-pane", "-p", *options)

    def settle(self):
        """The program rests only between frames. A title that is set then comes behind them."""
        for pid in self.processes():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                wait_until(lambda: task_fields(pid, pid)[0] not in "RD")
        self.marks += 1
        tty = os.open(self.fact("pane_tty"), os.O_WRONLY | os.O_NOCTTY)
        os.write(tty, b"\x1b]2;%d\a" % self.marks)
        os.close(tty)
        wait_until(lambda: self.fact("pane_title") == str(self.marks))
        return self

    def screen(self, *options):
        return self.settle().glimpse(*options)

    def selected(self):
        """The text that is shown in bold reverse video."""
        return highlighted(self.screen("-e"))

    def wait(self, condition):
        deadline = time.monotonic() + 20
        while not condition(screen := self.glimpse()):
            assert time.monotonic() < deadline, screen
            assert f"status={SANITIZER_EXIT}" not in screen, self.glimpse("-S", "-200")
            time.sleep(0.02)
        return self

    def shows(self, *texts):
        """Waits for all the texts. Runs of blanks count as one."""
        return self.wait(lambda screen: all(text in re.sub(" +", " ", screen) for text in texts))

    def lacks(self, text):
        return self.wait(lambda screen: text not in screen)

    def is_on(self, text):
        return self.wait(lambda _: text in re.sub(" +", " ", highlighted(self.glimpse("-e"))))

    def fact(self, name):
        return self.call("display", "-p", f"#{{{name}}}").strip()

    def processes(self):
        shell = self.fact("pane_pid")
        with open(f"/proc/{shell}/task/{shell}/children") as file:
            return [int(word) for word in file.read().split()]

    def process(self):
        (only,) = self.processes()
        return only

    def is_restored(self):
        self.wait(lambda _: self.call("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n")
        return self.type("stty -a | grep -oE ' (icanon|echo) ' | xargs").shows("icanon echo")

    def quits(self, key="q", status=0):
        return self.press(key).shows(f"status={status}").is_restored()
