# SPDX-License-Identifier: GPL-2.0-or-later
"""Tells from the stacks that shim.c records whether a crash is a library's fault or ours."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from harness.programs import run

AGENT = "pmdaperfevent"

# Library functions that crash when one of their own calls fails. A function that calls back
# into the agent must not be listed, since a tail call there would leave no frame of ours.
KNOWN_TO_CRASH = {
    "getpwnam_r",           # glibc 2.36, as it reads nsswitch.conf
    "pmOpenLog",            # exits, and its own exit handler reads the list that it failed to grow
    "__pmAddLabels",        # libpcp's JSON parser does not check calloc
    "__pmParseLabelSet",    # the same parser
    "json_tokener_parse_ex",    # json-c 0.16 does not check its copy of a key
    "pfm_initialize",       # Debian 13's libpfm, if it cannot open a PMU's type file
}
# Library functions that keep an unchecked NULL, each with the function that then crashes on it.
KNOWN_TO_CRASH_LATER = {
    "pmdaGetOptions": "pmOpenLog",      # the copy of -l's argument
}


class Frame(NamedTuple):
    file: str
    offset: str
    symbol: str     # empty unless the function is exported

    @property
    def is_ours(self) -> bool:
        return Path(self.file).name == AGENT


def parse_stack(text: str) -> list[Frame]:
    """Innermost frame first, without the shim's own."""
    frames = [Frame(*line.split("\t")) for line in text.splitlines()]
    return [frame for frame in frames if Path(frame.file).name != "shim.so"]


def _library_calls(stack: list[Frame]) -> dict[str, list[Frame]]:
    """The functions that run inside the innermost frame of ours, each with its callers."""
    in_libraries = takewhile(lambda frame: not frame.is_ours, stack)
    return {frame.symbol: stack[depth + 1:] for depth, frame in enumerate(in_libraries)}


def library_at_fault(failed_call: list[Frame], crash: list[Frame]) -> str | None:
    """The listed function whose own failed call caused the crash, if there is one."""
    crashed_in = _library_calls(crash)
    for function, callers in _library_calls(failed_call).items():
        if function in KNOWN_TO_CRASH and crashed_in.get(function) == callers:
            return function
        if KNOWN_TO_CRASH_LATER.get(function) in crashed_in:
            return function
    return None


def format_stack(stack: list[Frame]) -> str:
    def describe(frame: Frame) -> str:
        if frame.is_ours:
            return run(["addr2line", "-fips", "-e", frame.file, frame.offset]).stdout.strip()
        return f"{frame.symbol or frame.offset} in {Path(frame.file).name}"
    return "".join(f"    {line.strip()}\n" for frame in stack
                   for line in describe(frame).splitlines())
