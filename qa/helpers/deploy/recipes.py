# SPDX-License-Identifier: GPL-2.0-or-later
"""The examples of perfevent-recipes(7), as a reader would copy them."""

import re

from harness.programs import ROOT, VIEWS
from harness.stack import Stack

PAGE = ROOT / "man/perfevent-recipes.7"
# What Install would have linked into PCP's directories.
_PRELUDE = f"""set -e -o pipefail
pcp() {{ "pcp-$1" "${{@:2}}"; }}
pmrep() {{ command pmrep -c {VIEWS} "$@"; }}
"""


class Recipe:
    """The section whose heading has these words."""

    def __init__(self, words: str) -> None:
        [section] = [text for text in PAGE.read_text().split("\n.SH ")
                     if words in text.splitlines()[0]]
        self.examples = [text.replace(r"\-", "-").replace(r"\e", "\\") for text in
                         re.findall(r"^\.EX\n(.*?)^\.EE", section, re.MULTILINE | re.DOTALL)]
        self.config = self.examples[0]
        self.changes: dict[str, str] = {}      # a path or a time in the page, and the test's own
        self._commands = re.findall(r"^\$ (.*(?:\n    .*)*)", "".join(self.examples), re.MULTILINE)
        self._assignments = ""

    def next_script(self) -> str:
        """The next command, after any assignments before it."""
        while re.match(r"\w+=", command := self._commands.pop(0)):
            self._assignments += f"{command}\n"
        script: str = self._assignments + command
        for old, new in self.changes.items():
            script = script.replace(old, new)
        return script

    def run_next(self, stack: Stack, **variables: str) -> str:
        """Runs the next command, and returns what it prints."""
        done = stack.run("bash", "-c", _PRELUDE + self.next_script(), env=stack.env | variables)
        assert not done.stderr
        return done.stdout

    @property
    def is_done(self) -> bool:
        return not self._commands
