# SPDX-License-Identifier: GPL-2.0-or-later
"""A metric's PMID and instance domain follow its name."""

import shutil
import signal
from pathlib import Path

import pytest

from harness import metrics
from harness.client import Client, PcpError
from harness.logger import Logger
from harness.metrics import ACTIVE, value
from harness.software_machine import BOTH, MACHINE, needs_two_cpus

pytestmark = needs_two_cpus

LINES = ["soft.ev1", "soft.ev10 1", "soft.page-faults", "hv_24x7.PM_PB_CYC chip:0-1"]


def config(lines):
    return "\n".join(["[dynamic]", *lines, "[sum:derived]", "soft.ev1", ""])


def descriptors(stack):
    client = stack.new_client()
    return {name: client.desc(name) for name in client.names()}


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ids_survive_edits_and_restarts(start, ending):
    stack = start(config(LINES), machine=MACHINE)
    known = descriptors(stack)
    for lines in LINES[::-1], ["soft.ev100 0", *LINES], ["soft.ev1", "soft.clock"], LINES:
        stack.write_config(config(lines))
        stack.restart_agent(ending)
        for name, desc in descriptors(stack).items():
            assert known.setdefault(name, desc) == desc, name
    assert len({desc.pmid for desc in known.values()}) == len(known)
    assert value("soft.clock") in known


def test_hosts_agree_on_ids_without_saved_state(start):
    one = descriptors(start(config(LINES), machine=MACHINE))
    other = descriptors(start(config(["soft.clock 0", *LINES[::-1]]), machine=MACHINE))
    assert {name: other[name] for name in one} == one


def test_archives_from_before_and_after_an_edit_merge(start):
    stack = start(config(LINES), machine=MACHINE)
    loggers = []
    for name, lines in ("before", LINES), ("after", ["soft.clock", *LINES[::-1]]):
        stack.write_config(config(lines))
        stack.restart_agent()
        loggers.append(Logger(stack, ["perfevent"], name))
        loggers[-1].wait_for(value("soft.ev10"))
        loggers[-1].stop()
    stack.run("pmlogextract", *(logger.archive for logger in loggers), "merged")
    merged = [values for values in Client(stack.root / "merged").records(value("soft.ev10"))
              if values]
    assert merged == [sample for logger in loggers for sample in logger.samples(value("soft.ev10"))]


def test_more_events_than_clusters_fit_and_no_id_is_given_twice(start):
    def pmids():
        listing = stack.run("pminfo", "-m", metrics.HWCOUNTERS).stdout
        return dict(line.split(" PMID: ") for line in listing.splitlines())

    def tagged(first):
        return "[dynamic]\n" + "".join(f"soft.tagged 0 tag:{first + n}\n" for n in range(4200))

    stack = start(tagged(0), machine=MACHINE, patient=False)
    first = pmids()
    assert len(set(first.values())) == 2 * 4200
    assert metrics.wait_for_rise(stack.client, value("soft.tagged_tag_4199"))

    # With this many names some want the same id, so the saved state must decide.
    stack.write_config(tagged(4000))
    stack.restart_agent()
    second = pmids()
    assert all(first[name] == second[name] for name in first.keys() & second.keys())
    assert len(set((first | second).values())) == 2 * 8200


def test_the_id_of_a_removed_event_gives_no_values(start):
    stack = start("[dynamic]\nsoft.ev1\n", machine=MACHINE)
    context = stack.client.context
    old = context.pmLookupName(value("soft.ev1"))
    stack.reload("[dynamic]\nsoft.ev10\n")
    assert context.pmFetch(old).contents.get_numval(0) <= 0
    with pytest.raises(PcpError):
        stack.new_client().context.pmLookupName(value("soft.ev1"))


@pytest.mark.parametrize("damage", [
    lambda saved: saved[:-7],
    lambda saved: bytes(range(256)),
    lambda saved: saved + b"\0" * 4096,
    lambda saved: b"some later format 99\n" + saved.partition(b"\n")[2],
], ids=["cut-short", "binary", "zero-filled", "other-version"])
def test_a_damaged_state_file_is_reported_and_survived(start, damage):
    stack = start(config(LINES), machine=MACHINE)
    before = descriptors(stack)
    stack.stop()
    stack.state_file.write_bytes(damage(stack.state_file.read_bytes()))
    assert descriptors(stack.start()) == before
    assert str(stack.state_file) in stack.log
    assert any(str(stack.state_file) in problem for problem in metrics.problems(stack.client))


def test_a_missing_state_directory_is_survived(new_stack):
    stack = new_stack(config(LINES), machine=MACHINE)
    shutil.rmtree(stack.root / "var/config")
    assert stack.start().client.value(ACTIVE) == 7


@pytest.mark.parametrize("trouble, error", [
    ('mount -o remount,ro "$0"', "Read-only"),
    ('cat /dev/zero >"$0/filler" 2>/dev/null', "No space"),
], ids=["read-only", "full"])
def test_a_state_file_that_cannot_be_replaced_stays_whole(start, trouble, error):
    stack = start(config(LINES), machine=MACHINE)
    stack.stop()
    saved = stack.state_file.read_bytes()
    shutil.copy2(stack.state_file, stack.root / "saved")
    script = (f'mount -t tmpfs -o size=256k tmpfs "$0" && cp saved "$0/{stack.state_file.name}"; '
              f'{trouble}; exec "$@"')
    stack.wrapper = ["unshare", "--mount", "sh", "-c", script, stack.state_file.parent]
    stack.write_config(config([*LINES, "soft.clock"]))

    assert metrics.event_instances(stack.start().client)["soft.clock"] == BOTH
    assert any(str(stack.state_file) in problem and error in problem
               for problem in metrics.problems(stack.client))
    directory = Path(f"/proc/{stack.agent_pid}/root{stack.state_file.parent}")
    assert (directory / stack.state_file.name).read_bytes() == saved
    assert {file.name for file in directory.iterdir()} <= {stack.state_file.name, "filler"}
