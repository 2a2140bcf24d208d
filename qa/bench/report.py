# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints tables of figures, and whether targets are met."""

from math import isnan
from typing import Iterable

_LABEL, _CELL = 52, 13


def figure(number: float) -> str:
    if isnan(number):
        return "-"
    if abs(number) >= 100 or number == int(number):
        return f"{number:,.0f}"
    return f"{number:.{1 if abs(number) >= 10 else 2}f}"


class Report:
    def __init__(self) -> None:
        self._targets = 0
        self._missed: list[str] = []

    def table(self, title: str, columns: Iterable[str]) -> None:
        print()
        self._line(title, columns)

    def row(self, label: str, numbers: Iterable[float]) -> None:
        self._line(f"  {label}", map(figure, numbers))

    def pairs(self, label: str, pairs: Iterable[tuple[float, float]]) -> None:
        self._line(f"  {label}", (f" {figure(first)}/{figure(second)}" for first, second in pairs))

    def skip(self, section: str, reason: str) -> None:
        print(f"\nSkipped {section}: {reason}", flush=True)

    def at_least(self, what: str, number: float, bound: float) -> None:
        self._target(f"{what}: {figure(number)} (at least {bound:g})", number >= bound)

    def at_most(self, what: str, number: float, bound: float) -> None:
        self._target(f"{what}: {figure(number)} (at most {bound:g})", number <= bound)

    def summary(self) -> None:
        print(f"\n{self._targets - len(self._missed)} of {self._targets} targets met")
        for target in self._missed:
            print(f"  NOT MET  {target}")

    def _target(self, text: str, met: bool) -> None:
        self._targets += 1
        if not met:
            self._missed.append(text)
        print(f"  {'met' if met else 'NOT MET':7}  {text}", flush=True)

    @staticmethod
    def _line(label: str, cells: Iterable[str]) -> None:
        print(f"{label:{_LABEL}}" + "".join(f"{cell:>{_CELL}}" for cell in cells), flush=True)
