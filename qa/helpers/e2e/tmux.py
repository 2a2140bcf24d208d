# SPDX-License-Identifier: GPL-2.0-or-later
"""A shell in a tmux server of its own, with the build's programs on its path."""

import os
import re
import subprocess
from pathlib import Path
from typing import Any

from harness import programs
from harness.wait import wait_until


class Tmux:
    def __init__(self, directory: Path) -> None:
        self._socket = directory / "tmux"
        self._tmux = ["tmux", "-u", "-f", os.devnull, "-S", str(self._socket)]
        self._env = os.environ | {"PATH": f"{programs.BUILD}:{os.environ['PATH']}",
                                  "LC_ALL": "C.UTF-8"}
        self._server = subprocess.Popen([*self._tmux, "-D"], env=self._env,
                                        stdin=subprocess.DEVNULL)
        wait_until(lambda: self.command("-N", "new-session", "-x", 80, "-y", 24, "-dP", "env",
                                        "TERM=screen", "PS1=$ ", "HISTFILE=", "bash", "--norc",
                                        check=False), "tmux to start")
        self.wait_for("$")

    def __enter__(self) -> "Tmux":
        return self

    def __exit__(self, *_: object) -> None:
        programs.stop(self._server)

    def command(self, *words: Any, check: bool = True) -> str:
        return programs.run([*self._tmux, *words], env=self._env, check=check).stdout

    def press(self, *keys: str) -> None:
        self.command("send-keys", *keys)

    def type(self, line: str) -> None:
        self.command("send-keys", "-l", line + "\r")

    def resize(self, lines: int, columns: int) -> None:
        self.command("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, *texts: str, without: str | None = None) -> str:
        """The screen, once it has all of the texts. It is read twice, as it may be half drawn."""
        screens = [""]

        def shows() -> bool:
            screens.append(self.command("capture-pane", "-p"))
            return all(all(text in screen for text in texts) and not (without and without in screen)
                       for screen in screens[-2:])

        try:
            wait_until(shows, f"{texts} on the screen")
        except TimeoutError:
            raise AssertionError(f"{texts} without {without}:\n{screens[-1]}") from None
        return screens[-1]

    def status(self) -> int:
        """Of the last command, once the shell has the terminal again."""
        wait_until(lambda: self.command("capture-pane", "-p").rstrip().endswith("$"), "a prompt")
        self.type('echo "status"=$?')
        return int(re.findall(r"status=(\d+)", self.wait_for("status="))[0])
