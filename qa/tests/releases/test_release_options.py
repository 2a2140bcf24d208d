# SPDX-License-Identifier: GPL-2.0-or-later
"""A release's command lines are still accepted, and end with the same exit status."""

import re

import pytest

from harness.pcp_dir import make_pcp_dir
from harness.programs import run
from releases.builds import CURRENT

pytestmark = pytest.mark.once

# By the placeholder in a usage text. Nothing is done with them, since --help follows.
ARGUMENTS = {"DBG": "appl0", "DEBUG": "appl0", "NUM": "127", "PORT": "44399", "USER": "root"}

# What the manual has and the usage texts do not.
UNLISTED = {
    "pmdaperfevent": [["-D", "appl0"]],
    "perfalloc": [["--version"]],
    "pcp-perfevent": [["rewrite", "-h", "HOST"], ["--version"], ["-V"], ["-h"], ["-?"], ["help"]],
}


def options(usage):
    """Each option that a usage text describes, as words: [-c, FILE], [--config=FILE], [-C]."""
    terms = re.findall(r"^ +(-\S.*?)(?:  |$)", usage, re.MULTILINE)
    found = [re.match(r"(-[^\s,]+)(?: ([A-Z]+)\b)?", form).groups()
             for term in terms for form in re.split(r", (?=-)", term)]
    return [[word for word in words if word] for words in found]


def commands(usage):
    """Each command alone, and with each option in its synopsis."""
    found = []
    for command, synopsis in re.findall(r"^  ([a-z]+) (.*)", usage, re.MULTILINE):
        found.append([command])
        for letters, argument in re.findall(r"\[-(\w+)( [A-Z]+)?\]", synopsis):
            found += [[command, f"-{letter}", *argument.split()] for letter in letters]
        found += [[command, option] for option in re.findall(r"\[(--\w+)\]", synopsis)]
    return found


@pytest.mark.parametrize("program, parse, example", [
    ("pmdaperfevent", options, ["--config=FILE"]),
    ("perfalloc", options, ["-f", "FILE"]),
    ("pcp-perfevent", commands, ["check", "-v"]),
], ids=["pmdaperfevent", "perfalloc", "pcp-perfevent"])
def test_every_option_and_command_is_accepted(release, tmp_path, program, parse, example):
    env = make_pcp_dir(tmp_path)

    def ask(build, words):
        filled = [re.sub(r"\b[A-Z]{2,}$", lambda name: ARGUMENTS.get(name[0], "unused"), word)
                  for word in words]
        return run([build.programs / program, *filled, "--help"], env, check=False, cwd=tmp_path)

    def usage(build):
        done = ask(build, [])
        return done.stdout + done.stderr

    def outcome(build, words):
        """The exit status, and whether there was a complaint beside the usage text."""
        done = ask(build, words)
        return done.returncode, bool(done.stderr.replace(usage(build), ""))

    listed = parse(usage(release))
    if parse is commands:
        listed += [[*words, *option] for words in listed if len(words) == 1
                   for option in options(ask(release, words).stdout)]
    assert example in listed
    for words in listed + UNLISTED[program]:
        status, complained = outcome(release, words)
        assert not complained, words
        assert outcome(CURRENT, words) == (status, False), words
    unknown = ["--no-such-option"]
    assert outcome(CURRENT, unknown) == (outcome(release, unknown)[0], True)


def exit_statuses(build, stack):
    def status(line):
        program, *words = line.split()
        return stack.run(build.programs / program, *words, check=False,
                         env=stack.env | {"PCP_HOST": stack.host}).returncode

    build.start(stack)
    found = {line: status(line) for line in [
        "pcp-perfevent", "pcp-perfevent nonesuch", "pcp-perfevent list",
        "pcp-perfevent list page-faults", "pcp-perfevent list nonesuch", "pcp-perfevent check",
        "pcp-perfevent check -Cnv good.conf", "pcp-perfevent check bad.conf",
        "pcp-perfevent check optional.conf", "pcp-perfevent check absent.conf",
        "pcp-perfevent status", f"pcp-perfevent status -h {stack.host}", "pcp-perfevent reload",
        "pcp-perfevent rewrite", "pcp-perfevent rewrite absent", "pcp-perfevent compare bad.conf",
        "perfalloc true", "perfalloc -D false", f"perfalloc -f {stack.lock_file} true",
        "perfalloc -f absent true", "perfalloc ./absent", "perfalloc ./good.conf"]}
    stack.stop()
    return found | {f"{line}, without pmcd": status(line)
                    for line in ["pcp-perfevent status", "pcp-perfevent reload"]}


def test_exit_statuses(release, new_stack):
    stack = new_stack("[dynamic]\nsoftware.page-faults\n")
    for name, line in ("good", "cpu-clock"), ("bad", "nonesuch"), ("optional", "nonesuch optional"):
        (stack.root / f"{name}.conf").write_text(f"[dynamic]\n{line}\n")
    old = exit_statuses(release, stack)
    assert set(old.values()) == {0, 1, 2, 126, 127}
    assert exit_statuses(CURRENT, stack) == old
