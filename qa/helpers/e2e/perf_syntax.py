# SPDX-License-Identifier: GPL-2.0-or-later
"""Spellings of events, and what perf stat and pcp-perfevent each make of them."""

import re
import tempfile
from itertools import product
from pathlib import Path

from harness.programs import BUILD, run

FIELDS = """type config config1 config2 exclude_user exclude_kernel exclude_hv exclude_idle
    exclude_host exclude_guest pinned exclusive precise_ip""".split()
# A dummy event follows each spelling, to tell in perf's output which spelling has just ended.
SEPARATOR = "software/config=9,config1={number},config2=0x7777/"

# The fields that are not zero.
Attribute = frozenset[tuple[str, int]]

HARDWARE = """cpu-cycles cycles instructions cache-references cache-misses branch-instructions
    branches branch-misses bus-cycles stalled-cycles-frontend idle-cycles-frontend
    stalled-cycles-backend idle-cycles-backend ref-cycles""".split()
SOFTWARE = """cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs
    cpu-migrations migrations alignment-faults emulation-faults dummy cgroup-switches""".split()
MODIFIERS = "u k h uk ku uh kh ukh G H GH uG kH ukG I D p upp".split()

LOADS = "load loads read".split()
STORES = "store stores write".split()
PREFETCHES = "prefetch prefetches speculative-read speculative-load".split()
RESULTS = "refs Reference ops access misses miss".split()
CACHES = {
    "L1-dcache l1-d l1d L1-data": LOADS + STORES + PREFETCHES,
    "L1-icache l1-i l1i L1-instruction": LOADS + PREFETCHES,
    "LLC L2": LOADS + STORES + PREFETCHES,
    "dTLB d-tlb Data-TLB": LOADS + STORES + PREFETCHES,
    "iTLB i-tlb Instruction-TLB": LOADS,
    "branch bpu btb bpc": LOADS,
    "node": LOADS + STORES + PREFETCHES,
}


# We follow perf 6.1. A later one refuses the first line, opens the next two under the other of two
# encodings that the kernel treats alike, and opens the last on one of a hybrid's PMUs only.
CHANGED_SINCE = re.compile(r"""
    -miss-load$ | ^bpu$
    | ^\{?((cpu|ref)-cycles | (branch-)?instructions | cache-references | (cache|branch)-misses)
    | ^cpu/(L1-dcache|LLC)-load
    | ^r3c$
""", re.VERBOSE)
SLOTS = frozenset([("type", 4), ("config", 0x400)])


def cache_spellings() -> list[str]:
    """Every name of a cache, an operation and a result, though not in every combination."""
    found = []
    for names, operations in CACHES.items():
        first, *others = names.split()
        found += [first, *others, *(f"{first}-{word}" for word in operations + RESULTS)]
        found += [f"{first}-{operation}-misses" for operation in operations]
        found += [f"{first}-load-{result}" for result in RESULTS]
        found += [f"{other}-load-miss" for other in others] + [f"{first}-miss-load"]
    return found


def software_spellings() -> list[str]:
    return SOFTWARE + [f"{name}:{modifier}" for name, modifier in product(SOFTWARE[:3], MODIFIERS)]


def core_spellings() -> list[str]:
    plain = ["cycles", "LLC-load-misses", "r3c"]
    return (HARDWARE + cache_spellings() + ["r1a8", "r00C0", "r1000001a0"]
            + [f"{name}:{modifier}" for name, modifier in product(plain, MODIFIERS)])


def pmu_spellings(pmus: Path, name: str) -> list[str]:
    """Each alias of a PMU that needs no parameter, and each term at its least and greatest."""
    found = [f"{name}/{file.name}/" for file in sorted((pmus / name).glob("events/*"))
             if not file.suffix and "?" not in file.read_text()]
    for file in sorted((pmus / name).glob("format/*")):
        spans = re.findall(r"(\d+)(?:-(\d+))?", file.read_text().partition(":")[2])
        width = sum(int(last or first) - int(first) + 1 for first, last in spans)
        # On Intel a high unit mask of event 0 would be a topdown pseudo event.
        term = "event=1,umask" if file.name == "umask" else file.name
        found += [f"{name}/{term}=1/", f"{name}/{term}={(1 << width) - 1:#x}/"]
    return found


def _attribute(fields: dict[str, str]) -> Attribute:
    return frozenset((name, int(fields[name], 0)) for name in FIELDS
                     if int(fields.get(name, "0"), 0))


def _with_todays_default(spelling: str, perfs: set[Attribute]) -> set[Attribute]:
    """Up to 6.12 perf leaves guests out even if no modifier says so."""
    if re.search(r"[:/][a-zA-Z]*H[a-zA-Z]*([,}]|$)", spelling):
        return perfs
    return {attribute - {("exclude_guest", 1)} for attribute in perfs}


def without_probes(report: str) -> str:
    """A newer perf may try an event of its own in the middle of printing another."""
    return re.sub(r"-+\nperf_event_attr:\n(  .*\n)*-+\nsys_perf_event_open: pid 0 .*\n", "", report)


def perf_attributes(spellings: list[str], env: dict[str, str],
                    perf: str | Path = "perf") -> list[set[Attribute]]:
    """What perf ends up opening for each spelling, or first tries if the kernel refuses."""
    options = [f"--event={event}" for number, spelling in enumerate(spellings)
               for event in (spelling, SEPARATOR.format(number=number))]
    report = run([perf, "stat", "-vv", "-a", *options, "true"], env=env).stderr
    found: list[set[Attribute]] = [set() for _ in spellings]
    tried: list[Attribute] = []
    opened: list[Attribute] = []
    for block in without_probes(report).split("perf_event_attr:\n")[1:]:
        if "sys_perf_event_open: pid -1 " not in block:
            continue  # one of perf's own probes
        fields = dict(re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(\w+)", block, re.MULTILINE))
        if fields.get("config2") == "0x7777":
            found[int(fields.get("config1", "0"), 0)].update(opened or tried[:1])
            tried, opened = [], []
            continue
        tried.append(_attribute(fields))
        if re.search(r"^sys_perf_event_open: .* = \d+$", block, re.MULTILINE):
            opened.append(tried[-1])
    if perf_version(perf) <= (6, 12):
        return list(map(_with_todays_default, spellings, found))
    return found


def our_attributes(spellings: list[str], env: dict[str, str]) -> list[set[Attribute]]:
    with tempfile.NamedTemporaryFile("w") as config:
        print("[dynamic]", *spellings, sep="\n", file=config, flush=True)
        report = run([BUILD / "pcp-perfevent", "check", "-nv", config.name], env=env,
                     check=False).stdout
    found: list[set[Attribute]] = [set() for _ in spellings]
    for line in re.findall(r"^  \S+ (line=.*)", report, re.MULTILINE):
        fields = dict(word.split("=") for word in line.split())
        found[int(fields["line"]) - 2].add(_attribute(fields))
    return found


def perf_version(perf: str | Path = "perf") -> tuple[int, int]:
    version = re.findall(r"\d+", run([perf, "--version"]).stdout)
    return int(version[0]), int(version[1])


def _as_newer_perf(spelling: str, ours: set[Attribute]) -> set[Attribute]:
    """It adds topdown's leader itself."""
    is_metric = any(0x8000 <= dict(attribute).get("config", 0) <= 0x8700 for attribute in ours)
    return ours | {SLOTS} if "topdown-" in spelling and is_metric else ours


def assert_same_as_perf(spellings: list[str], env: dict[str, str],
                        perf: str | Path = "perf") -> None:
    version = perf_version(perf)
    spellings = [spelling for spelling in dict.fromkeys(spellings)
                 if version <= (6, 1) or not CHANGED_SINCE.search(spelling)]
    expected = our_attributes(spellings, env)
    if version > (6, 12):
        expected = list(map(_as_newer_perf, spellings, expected))
    both = zip(spellings, expected, perf_attributes(spellings, env, perf))
    differences = [f"{spelling}: ours {[dict(a) for a in ours]}, perf {[dict(a) for a in perfs]}"
                   for spelling, ours, perfs in both if ours != perfs or not ours]
    assert spellings and not differences, "\n".join(differences)
