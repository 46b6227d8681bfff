"""A shell in tmux, to type into and to read the screen of."""
import os
import re
import shlex
import subprocess
import time

from support import SANITIZER_EXIT, SEAR


class Terminal:
    def __init__(self, name, width=80, height=24, **environment):
        self.tmux = ["tmux", "-u", "-L", name, "-f", os.devnull]
        variables = {"LC_ALL": "C.UTF-8", "PS1": "$ ", "HISTFILE": os.devnull, **environment}
        shell = shlex.join(["env", *(f"{k}={v}" for k, v in variables.items()), "bash", "--norc"])
        self.call("new-session", "-d", "-x", width, "-y", height, shell)
        self.shows("$")

    def call(self, *words):
        words = [*self.tmux, *map(str, words)]
        return subprocess.run(words, capture_output=True, check=True, text=True).stdout

    def close(self):
        self.call("kill-server")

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

    def screen(self, *options):
        return self.call("capture-pane", "-p", *options)

    def selected(self):
        """The text that is shown in bold reverse video."""
        lines = (line for line in self.screen("-e").splitlines() if re.search(r"\[(\d+;)*7m", line))
        return re.sub(r"\x1b\[[\d;]*m", "", next(lines, ""))

    def wait(self, condition):
        deadline = time.monotonic() + 20
        while not condition(self.screen()):
            assert time.monotonic() < deadline, self.screen()
            assert f"status={SANITIZER_EXIT}" not in self.screen(), self.screen("-S", "-200")
            time.sleep(0.02)
        return self

    def shows(self, *texts):
        """Waits for all the texts. Runs of blanks count as one."""
        return self.wait(lambda screen: all(text in re.sub(" +", " ", screen) for text in texts))

    def lacks(self, text):
        return self.wait(lambda screen: text not in screen)

    def is_on(self, text):
        return self.wait(lambda _: text in re.sub(" +", " ", self.selected()))

    def process(self):
        shell = self.call("display", "-p", "#{pane_pid}").strip()
        with open(f"/proc/{shell}/task/{shell}/children") as file:
            return int(file.read())

    def is_restored(self):
        self.wait(lambda _: self.call("display", "-p", "#{alternate_on}#{cursor_flag}") == "01\n")
        return self.type("stty -a | grep -oE ' (icanon|echo) ' | xargs").shows("icanon echo")

    def quits(self, key="q", status=0):
        return self.press(key).shows(f"status={status}").is_restored()
