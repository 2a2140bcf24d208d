# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent top on a terminal, which tmux provides."""

import re
import sys

import pytest

from e2e.tmux import Tmux
from e2e.top import busy_host, headings, write_archive
from harness import programs
from harness.cgroups import why_no_bpf
from harness.wait import wait_until

HEADING_LINES = 4
SPIN_IN_A_THREAD = """
import sys, threading, time
def spin():
    with open("/proc/thread-self/comm", "wb") as name:
        name.write("漢\\033[2J\\u202e".encode() + b"\\xff")
    while True:
        time.sleep(0.001)
with open(sys.argv[1] + "/cgroup.procs", "w") as procs:
    procs.write("0")
threading.Thread(target=spin).start()
"""


def listed(screen):
    """The words of each row, down to the first blank line or the help."""
    return [line.split() for line in screen.split("\n\n")[0].splitlines()[HEADING_LINES:]
            if not line.startswith("q quit")]


@pytest.fixture
def terminal(tmp_path):
    with Tmux(tmp_path) as tmux:
        yield tmux


def test_a_period_stays_one_through_the_keys(terminal, tmp_path):
    archive = write_archive(tmp_path / "archive", *busy_host(5))
    terminal.type(f"TZ=UTC pcp-perfevent top -a {archive} -T 20 cycles")
    assert listed(terminal.wait_for("01:46:40 to", "q quit"))[0] == ["1200", "db.service"]
    terminal.press("Enter")
    assert listed(terminal.wait_for("01:46:40 to", "Esc back"))[0][:2] == ["750", "100"]
    terminal.press("]")
    terminal.wait_for("01:47:00 to", " 1750 ")
    terminal.press("Escape")
    terminal.wait_for("01:47:00 to", " 2800 ")
    terminal.press("[")
    terminal.wait_for("01:46:40 to", " 1200 ")


def test_keys_lead_from_a_cgroup_to_its_threads_and_back(terminal, tmp_path):
    archive = write_archive(tmp_path / "archive", *busy_host(4))
    terminal.type(f"TZ=UTC pcp-perfevent top -a {archive} -S +10")
    screen = terminal.wait_for("2 cgroups by cycles, highest first", "q quit")
    assert listed(screen) == [["800", "3.00", "db.service"], ["740", "7.00", "db.service.scope"]]
    terminal.press("Enter")
    screen = terminal.wait_for("2 processes in /system.slice/db.service by cycles", "Esc back")
    assert [row[:3] for row in listed(screen)] == [["500", "1.00", "100"], ["300", "2.00", "101"]]
    terminal.press("]")
    terminal.wait_for("01:47:00", " 1000 ")
    terminal.press("Escape")
    terminal.wait_for("01:47:00", "2 cgroups", " 1600 ")
    terminal.press("[", "Right", "Enter", "Enter")
    screen = terminal.wait_for("01:46:50", "2 threads of process 200 by page_faults", "java")
    assert [row[2:5] for row in listed(screen)] == [["201", "1000", "GC"], ["200", "1000", "java"]]
    terminal.press("BSpace", "BSpace", "r", "p")
    terminal.wait_for("6 processes by page_faults, lowest first")
    terminal.press("End", "Enter")
    terminal.wait_for("that row is a sum")
    terminal.press("]", "]", "]")
    terminal.wait_for("01:47:10", "no more samples")
    terminal.press("q")
    assert terminal.status() == 0


@pytest.mark.skipif(bool(why_no_bpf()), reason="counting by process needs BPF")
def test_a_live_cgroup_opens_into_processes_that_are_counted_only_meanwhile(terminal, tree, start):
    tree.make("busy", "idle")
    stack = start(tree.config())
    spinner = stack.spawn([sys.executable, "-c", SPIN_IN_A_THREAD, tree.root / "busy"])
    terminal.type(f"pcp-perfevent top -h {stack.host} -t 0.1")
    terminal.wait_for("over", "q quit")
    wait_until(lambda: listed(terminal.wait_for("idle"))[0][0] not in "-0", "it to spin")
    terminal.press("Enter")
    terminal.wait_for("1 process in", f" {spinner.pid}  root ")
    terminal.press("Enter")
    terminal.wait_for(f"of process {spinner.pid} by cpu_clock", "漢?[2J????")
    with stack.agent_down():
        terminal.wait_for("0 threads")
    terminal.wait_for("漢?[2J????")
    terminal.press("BSpace", "BSpace")
    terminal.wait_for("2 cgroups")
    wait_until(lambda: not stack.new_client().names("perfevent.task")[1:], "the counting to stop")
    programs.stop(spinner)


def test_it_follows_the_window_and_finds_new_cgroups(terminal, tree, start):
    stack = start(tree.config())
    terminal.resize(10, 60)
    terminal.type(f"LINES=10 COLUMNS=60 pcp-perfevent top -h {stack.host} -t 0.05")
    terminal.wait_for("no cgroup is being counted")
    tree.make("a\033[2J\a\u202e\udcff", "b" + "x" * 100 + "end", "c" + "漢" * 50,
              *(f"d{n}" for n in range(7)))
    screen = terminal.wait_for("5 of 10 cgroups", "d1", without="  -  ")
    hostile, long, wide, *_ = (row[-1] for row in listed(screen))
    assert hostile == "a?[2J?????"
    assert re.fullmatch(r"bx+\.\.\.x+end", long)
    assert re.fullmatch(r"c漢+\.\.\.漢+", wide)
    assert max(len(line) + line.count("漢") for line in screen.splitlines()) == 60
    terminal.press("End")
    terminal.wait_for("d6", without="a?")
    terminal.resize(2, 5)
    terminal.wait_for("0 of")
    terminal.resize(20, 40)
    assert headings(terminal.wait_for("\n10 cgroups", "a?", "d6")) == ["cpu_clock"]
    terminal.press(">")
    assert headings(terminal.wait_for("by page_faults", without="%CPU")) == ["page_faults"]


@pytest.mark.parametrize("ending", ["Ctrl-C", "pmcd stops"])
def test_the_terminal_is_restored_however_it_ends(terminal, start, tree, ending):
    stack = start(tree.config())
    terminal.type("before=$(stty -g)")
    terminal.type(f"pcp-perfevent top -h {stack.host} -t 0.05")
    terminal.wait_for("q quit")
    if ending == "Ctrl-C":
        terminal.press("C-c")
    else:
        programs.stop(stack.pmcd)
        terminal.wait_for("cannot fetch from")
    terminal.wait_for("stty -g", without="q quit")
    terminal.type('[ "$(stty -g)" = "$before" ]')
    assert terminal.status() == 0
    assert terminal.command("display", "-p", "#{cursor_flag}").strip() == "1"


def test_what_the_locale_lacks_is_shown_as_question_marks(terminal, tmp_path):
    archive = write_archive(tmp_path / "archive", {"cgroup.metric.rank": {"/é漢x": 1}})
    terminal.type(f"LC_ALL=C pcp-perfevent top -a {archive}")
    assert listed(terminal.wait_for("q quit")) == [["1.00", "???x"]]


# ncurses leaks where it refuses a terminal, so that one is not for the sanitizers.
@pytest.mark.parametrize("command", ["{} -s 1", "{} | cat", "{} </dev/null", "TERM=dumb {}",
                                     pytest.param("TERM=unheard-of {}", marks=pytest.mark.once)])
def test_with_a_count_or_without_a_usable_terminal_it_prints_and_ends(terminal, tmp_path, command):
    archive = write_archive(tmp_path / "archive", *busy_host(2))
    terminal.type(command.format(f"pcp-perfevent top -a {archive}"))
    assert terminal.status() == 0
    terminal.wait_for("2 cgroups by cycles", "db.service.scope", without="q quit")
