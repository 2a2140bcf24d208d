# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's examples, as a reader would copy them."""

import re

from harness.programs import ROOT, VIEWS
from harness.stack import Stack

# What Install would have linked into PCP's directories.
_PRELUDE = f"""set -e -o pipefail
pcp() {{ "pcp-$1" "${{@:2}}"; }}
pmrep() {{ command pmrep -c {VIEWS} "$@"; }}
"""


def _examples(page: str, words: str) -> list[str]:
    [section] = [text for text in (ROOT / "man" / page).read_text().split("\n.SH ")
                 if words in text.splitlines()[0]]
    return [text.replace(r"\-", "-").replace(r"\e", "\\") for text in
            re.findall(r"^\.EX\n(.*?)^\.EE", section, re.MULTILINE | re.DOTALL)]


def _commands(examples: list[str]) -> list[str]:
    return re.findall(r"^\$ (.*(?:\n    .*)*)", "".join(examples), re.MULTILINE)


class Recipe:
    """The section whose heading has these words."""

    def __init__(self, words: str, page: str = "perfevent-recipes.7") -> None:
        self.examples = _examples(page, words)
        self.config = self.examples[0]
        self.changes: dict[str, str] = {}      # a path or a time in the page, and the test's own
        self._commands = _commands(self.examples)
        self._assignments = _commands(_examples(page, "DESCRIPTION"))

    def next_script(self) -> str:
        """The next command, after the assignments that the page begins with if it uses them."""
        script = self._commands.pop(0)
        used = [line for line in self._assignments if f"${line.partition('=')[0]}" in script]
        script = "\n".join([*used, script])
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
