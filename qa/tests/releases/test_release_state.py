# SPDX-License-Identifier: GPL-2.0-or-later
"""An upgrade keeps the ids in a release's state file, and its archives merge with new ones."""

import pytest

from e2e.scripted import describe, seeded_stack
from harness.metrics import problems, value
from harness.software_machine import MACHINE, needs_two_cpus
from releases import configs
from releases.builds import CURRENT
from releases.compare import assert_kept, metadata
from releases.upgrade import assert_archives_merge, assert_records_kept, assert_state_file_accepted

# The names of these two events' values hash to the same PMID. The first in order of name gets it,
# unless the other has it already.
FIRST, SECOND = "soft.tagged tag:1200", "soft.tagged tag:5878"
COLLIDING = value("soft.tagged_tag_1200"), "pmid"
PLACED = value("soft.ev1"), "indom"


def config(*lines):
    return "\n".join(["[dynamic]", *lines, "[sum:derived]", "soft.ev1", "[bundles]", "os", ""])


@needs_two_cpus
def test_ids_that_only_the_state_file_knows(release, new_stack):
    stack = release.start(new_stack(config(SECOND, "soft.ev1 1", "soft.ev10"), machine=MACHINE))
    removed = metadata(stack.client)[value("soft.ev10"), "pmid"]
    stack.write_config(config(FIRST, SECOND, "soft.ev1"))
    old = metadata(release.start(stack).client)
    # The release notes that the event and its sum keep the indom of the hand placement.
    notes = len(problems(stack.client))

    assert_kept(old, metadata(CURRENT.start(stack).client))
    assert_state_file_accepted(stack, notes)
    # Adding an event makes this build write the file, and the restart makes it read that.
    stack.write_config(config(FIRST, SECOND, "soft.ev1", "soft.ev10", "soft.ev100"))
    CURRENT.start(stack)
    new = metadata(CURRENT.start(stack).client)
    assert_kept(old | {(value("soft.ev10"), "pmid"): removed}, new)
    assert_state_file_accepted(stack, notes)

    # Without the file the ids must differ, or the above has shown nothing.
    stack.stop()
    stack.state_file.unlink()
    fresh = metadata(release.start(stack).client)
    assert fresh[COLLIDING] != old[COLLIDING]
    assert fresh[PLACED] != old[PLACED]
    stack.stop()
    stack.state_file.unlink()
    assert_kept(fresh, metadata(CURRENT.start(stack).client))


def test_a_state_file_with_cgroups_and_bundles(release, new_stack, tree):
    tree.make("one", "two")
    stack = new_stack(configs.HOST + tree.config(events="cpu-clock os") + "[bundles]\nos\n")
    old = metadata(release.start(stack).client)
    notes = len(problems(stack.client))
    assert_kept(old, metadata(CURRENT.start(stack).client))
    assert_state_file_accepted(stack, notes)


@pytest.mark.once
@pytest.mark.parametrize("machine", ["sapphire-rapids", "alder-lake"])
def test_version_1_of_the_state_file_becomes_version_2(release, new_stack, machine):
    stack = seeded_stack(new_stack, "[dynamic]\ncs\n[bundles]\nipc\ntopdown\npower\n",
                         describe(machine), {"LIBPFM_FORCE_PMU": "none"})
    old = metadata(release.start(stack).client)
    saved = stack.state_file.read_text()
    assert saved.startswith("perfevent-ids 1\n")
    for _ in "write it", "read it":
        assert_kept(old, metadata(CURRENT.start(stack).client))
        assert_state_file_accepted(stack)
        assert stack.state_file.read_text().startswith("perfevent-ids 2\n")
        assert_records_kept(saved, stack)


@pytest.mark.once
def test_a_pin_of_version_1_still_keeps_a_unit_from_changing(formula_release, new_stack):
    stack = formula_release.start(new_stack("[bundles]\nos\n"))
    bundle = stack.config_file.parent / "bundles/os.conf"
    bundle.parent.mkdir()
    bundle.write_text("[outputs]\npage_faults = bytes\nmigrations = count\n"
                      "[variant any]\npage_faults = faults\nmigrations = migrations\n")
    for _ in "version 1", "version 2":
        assert CURRENT.start(stack).client.names("perfevent.bundle.os.total") == [
            "perfevent.bundle.os.total.migrations"]


@pytest.mark.once
@pytest.mark.parametrize("state", ["kept", "lost"])
def test_archives_from_before_and_after_an_upgrade_merge(release, new_stack, state):
    stack = new_stack(configs.HOST + release.default_config)
    names = assert_archives_merge(release, stack, value("cpu_clock"), state)
    assert "perfevent.bundle.os.page_faults" in names
