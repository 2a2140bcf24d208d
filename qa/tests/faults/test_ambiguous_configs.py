# SPDX-License-Identifier: GPL-2.0-or-later
"""Configs and bundles that a parser could silently take to mean something else."""

import re

import pytest

LONG = "x" * 70000
OWN = "[bundles]\nown\n"
BUNDLE = """[outputs]
sum = count A sum
[variant right]
model = power9 power10
needs = core hv_24x7
sum = 2 * cycles + instructions
[variant wrong]
sum = faults
"""
SETTINGS = """[agent]
cpus = 0-1, 3
[cgroups]
match = /
events = cs faults
max_cgroups = 10
"""


def quoted(text, quote):
    return re.sub(r"= (.*)", rf"= {quote}\1{quote}", text)


@pytest.mark.parametrize("quote", "\"'")
def test_quotes_around_every_value_change_nothing(dry_run, quote):
    plain = dry_run(OWN + SETTINGS, BUNDLE)
    assert re.search(r"bundle\.own\.sum +cpu0-1,3\n", plain) and "\n  cycles line=2" in plain
    assert dry_run(OWN + quoted(SETTINGS, quote), quoted(BUNDLE, quote)) == plain


def test_a_comma_between_cgroup_patterns_is_part_of_neither(dry_run):
    plain = dry_run(SETTINGS.replace("= /", "= / /none"))
    assert dry_run(SETTINGS.replace("= /", "= /, /none")) == plain


@pytest.mark.parametrize("lines, lost", [
    (f"[sum:derived]\ncs\nfaults {LONG}\n", "perfevent.derived.sum"),
    (f"[{LONG}]\nmigrations\n", "perfevent.hwcounters.migrations"),
], ids=["term", "header"])
def test_a_skipped_line_does_not_change_what_its_neighbours_mean(dry_run, lines, lost):
    output = dry_run("[dynamic]\ncs\nfaults\n" + lines)
    assert "perfevent.hwcounters.faults.value" in output and lost not in output


@pytest.mark.parametrize("line", ["sum faults", f"sum = {LONG}", "model = intel\u20136\u201355"],
                         ids=["no-equals", "long", "dashes"])
def test_a_variant_with_an_unusable_line_serves_nothing(dry_run, line):
    output = dry_run(OWN, BUNDLE.replace("[variant wrong]", f"{line}\n[variant wrong]"))
    assert "own.conf:7: " in output and "perfevent.bundle.own" not in output
