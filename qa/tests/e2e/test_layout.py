# SPDX-License-Identifier: GPL-2.0-or-later
"""The source keeps the shape that perfevent-internals(7) describes."""

import re
from graphlib import TopologicalSorter

import pytest

from harness.programs import BUILD, ROOT, run

pytestmark = pytest.mark.once

STAGES = ["common", "config", "machine", "event", "plan", "monitor", "collector", "metrics",
          "tools"]
SOURCES = {str(path.relative_to(ROOT / "pmda")): path.read_text()
           for path in (ROOT / "pmda").rglob("*.[ch]")}


def files_with(pattern):
    return {name for name, text in SOURCES.items()
            if re.search(pattern, re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL))}


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_no_include_points_to_a_later_stage(stage):
    later = "|".join(STAGES[STAGES.index(stage) + 1:])
    assert not [name for name in files_with(f'#include "({later})/') if name.startswith(stage)]


def symbols(objects, option):
    """Pairs of a file's name and a symbol."""
    listing = run(["nm", "--extern-only", "--portability", "--print-file-name", option, *objects])
    return re.findall(r"(\w+)\.o: (\S+)", listing.stdout)


@pytest.mark.parametrize("folder", sorted({name.rpartition("/")[0] for name in SOURCES}))
def test_the_files_of_a_folder_call_each_other_in_one_direction(folder):
    objects = [path for path in (BUILD / "pmda" / folder).glob("*.o")
               if f"{folder}/{path.stem}.c" in SOURCES]
    home = {symbol: file for file, symbol in symbols(objects, "--defined-only")}
    calls = {(file, home[symbol]) for file, symbol in symbols(objects, "--undefined-only")
             if symbol in home}
    assert calls
    order = TopologicalSorter()
    for caller, callee in calls:
        order.add(caller, callee)
    order.prepare()  # raises CycleError, which names the files


def test_the_agent_asks_no_directory_server_for_a_users_name():
    """The answer could take longer than pmcd waits for the agent."""
    imported = run(["nm", "--dynamic", "--undefined-only", BUILD / "pmdaperfevent"]).stdout
    assert " fgetpwent" in imported and " getpwuid" not in imported


def test_each_outside_interface_is_used_in_one_file():
    assert files_with(r"SYS_perf_event_open|PERF_EVENT_IOC") == {"monitor/kernel.c"}
    assert files_with(r"<bpf/") == {"monitor/bpf.c", "monitor/maps.bpf.h"}
    assert files_with(r"<perfmon/") == {"machine/pfm.c"}
    assert files_with(r"<json-c/") == {"machine/table_file.c", "tools/pcp-perfevent/json.h"}
    assert files_with(r"<curses\.h>") == {"tools/pcp-perfevent/top_screen.c"}
    assert files_with(r"<ini\.h>") == {"config/ini.c"}
    assert {name.split("/")[0] for name in files_with(r"<pcp/")} <= {"metrics", "tools"}


def test_only_the_quirks_table_knows_a_pmu_by_name():
    names = "hv_|msr|power|armv|uncore|cstate|nest_|core_imc|cpum_cf|software|tracepoint|amd_"
    in_plain_words = {f"tools/pcp-perfevent/{name}.c" for name in ("history", "report_omissions")}
    knowing = files_with(rf'"({names})[\w*]*"') - in_plain_words
    assert knowing == {"machine/quirks.c", "machine/quirks.h"}


def test_later_stages_keep_to_the_collectors_interface():
    insides = (r'#include "(plan/|monitor/|collector/(private|builder|refusal|carryover))'
               r"|\bmonitor_\w+\(|(->|\.)counter\b")
    assert not [name for name in files_with(insides) if name.startswith(("metrics", "tools"))]


def test_a_groups_state_is_set_in_one_place():
    assert files_with(r"group\)?->state = ") == {"monitor/group.c"}
    assert SOURCES["monitor/group.c"].count("group->state = ") == 1


def test_each_source_file_states_the_licence():
    files = [ROOT / name for name in ["GNUmakefile", "Install", "Remove"]]
    files += [path for folder in ["pmda", "config", "qa", "man"]
              for path in (ROOT / folder).rglob("*") if path.is_file()]
    sources = [path for path in files if path.parent in (ROOT, ROOT / "man")
               or path.suffix in (".c", ".h", ".py", ".mk", ".sh", ".bash")
               or path.read_bytes().startswith(b"#!")]
    assert len(sources) > len(SOURCES)
    assert not [path for path in sources
                if "SPDX-License-Identifier: GPL-2.0-or-later" not in path.read_text()[:200]]
