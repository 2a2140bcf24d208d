# SPDX-License-Identifier: GPL-2.0-or-later
"""A config gives the metrics that it gave in a release: names, descriptors, instances, labels."""

import zlib

import pytest

from e2e.scripted import describe, preloading, problems, scripted_stack
from harness.machine import PMUS
from releases import configs
from releases.builds import CURRENT
from releases.compare import assert_kept, assert_same_metadata, counts, encodings, metadata

pytestmark = pytest.mark.once

# By a generic event's number: its alias on x86 and POWER, and on Arm.
GENERIC_ALIASES = [
    "cpu-cycles cpu_cycles", "instructions inst_retired", "cache-references l1d_cache",
    "cache-misses l1d_cache_refill", "branch-instructions", "branch-misses br_mis_pred",
    "bus-cycles bus_cycles", "stalled-cycles-frontend stall_frontend",
    "stalled-cycles-backend stall_backend", "ref-cycles"]


def check(build, stack):
    """Runs `check -v` on the described machine, with a kernel that opens every event."""
    return stack.run(build.programs / "pcp-perfevent", "check", "-v", *stack.options,
                     stack.config_file, env=stack.env | preloading(), check=False)


def described(new_stack, machine, libpfm_pmu="none"):
    stack = scripted_stack(new_stack, "", describe(machine), {})
    stack.env["LIBPFM_FORCE_PMU"] = libpfm_pmu
    return stack


def assert_same_encodings(release, stack):
    """Gives the release's."""
    before, after = check(release, stack), check(CURRENT, stack)
    assert after.returncode == before.returncode, after.stdout + after.stderr
    old, new = encodings(before.stdout), encodings(after.stdout)
    assert old, before.stdout + before.stderr
    for event, lines in old.items():
        for line in lines:
            # The releases left guests out by default.
            with_guests = line | {"exclude_guest": "0"}
            assert any(line.items() <= other.items() or with_guests.items() <= other.items()
                       for other in new.get(event, [])), f"{event}: was {line}, is {new.get(event)}"
    return [line for lines in old.values() for line in lines]


def script_of(lines, stack):
    """A count for each encoding. As in a driver, a generic event counts what its alias does."""
    script = {}
    for line in lines:
        pmu = stack.sysfs / PMUS / line["pmu"]
        event = f"{line['type']} {line['config']}"
        code = alias_code(pmu, int(line["config"], 0)) if line["type"] == "0" else None
        is_core = line["pmu"].startswith(("cpu", "armv"))
        script[event] = zlib.crc32((code or line["config"] if is_core else event).encode())
        if is_core and pmu.exists() and (code or line["type"] == "4"):
            script[f"{int((pmu / 'type').read_text())} {code or line['config']}"] = script[event]
    return "".join(f"{event} {count}\n" for event, count in script.items())


def alias_code(pmu, generic):
    for name in GENERIC_ALIASES[generic & 0xffffffff].split():
        if (alias := pmu / "events" / name).exists():
            terms = {key: int(value, 0) for key, value in
                     (term.split("=") for term in alias.read_text().strip().split(","))}
            event, split = terms["event"], "32-35" in (pmu / "format/event").read_text()
            return hex((event >> 8 << 32 | event & 0xff if split else event)
                       | terms.get("umask", 0) << 8)
    return None


def assert_same_results(release, stack):
    """Compares encodings, metadata and values. The kernel has only the release's events."""
    (stack.root / "counts").write_text(script_of(assert_same_encodings(release, stack), stack))
    started = stack.root / "started"

    def observe(build):
        client = build.start(stack).client
        started.touch()
        found = metadata(client) | counts(client)
        errors = client.value("perfevent.status.config.errors"), problems(stack)
        stack.stop()
        started.unlink()
        stack.state_file.unlink()
        return found, errors

    (old, old_errors), (new, new_errors) = observe(release), observe(CURRENT)
    assert any(any(values.values()) for (name, field), values in old.items()
               if field == "values" and name.endswith(".value"))
    # Sums of doubles may be added in another order.
    assert_kept({key: pytest.approx(value, rel=1e-12) if key[1] == "values" else value
                 for key, value in old.items()}, new)
    assert new_errors[0] <= old_errors[0], new_errors[1]
    return old_errors


def test_the_default_config_on_this_host(release, new_stack):
    names = assert_same_metadata(release, new_stack(release.default_config))
    assert "perfevent.bundle.os.page_faults" in names


@pytest.mark.parametrize("options, name", [([], "PERF_COUNT_SW_PAGE_FAULTS_u"),
                                           (["-C"], "PERF_COUNT_SW_PAGE_FAULTS-u")])
def test_events_and_bundles_on_this_host(release, new_stack, options, name):
    stack = new_stack(configs.HOST + configs.all_bundles(release), options=options)
    assert {f"perfevent.hwcounters.{name}.value", "perfevent.derived.switches.value"} <= (
        assert_same_metadata(release, stack))


def test_cgroups_on_this_host(release, new_stack, tree):
    tree.make("one", "two.service", "with space")
    stack = new_stack(tree.config(events="software.page-faults cpu-clock:u os"))
    assert "perfevent.cgroup.software.page_faults.value" in assert_same_metadata(release, stack)
    assert len(stack.client.instances("perfevent.cgroup.software.page_faults.value")) == 3


@pytest.mark.parametrize("name", configs.CASES)
def test_the_config_language(release, new_stack, name):
    case = configs.CASES[name]
    stack = described(new_stack, case.machine, case.libpfm_pmu)
    stack.options = case.options
    stack.write_config(case.config)
    release.install_bundles(stack)
    errors, messages = assert_same_results(release, stack)
    assert errors == 0, messages


@pytest.mark.parametrize("machine", configs.MACHINES)
def test_the_releases_bundle_files_and_every_event_that_it_lists(release, new_stack, machine):
    stack = described(new_stack, machine)
    release.install_bundles(stack)
    listed = stack.run(release.programs / "pcp-perfevent", "list", env=stack.env | preloading())
    stack.write_config(listed.stdout)
    assert_same_results(release, stack)


@pytest.mark.parametrize("machine", configs.MACHINES)
def test_the_shipped_bundles_keep_their_metrics(release, new_stack, machine):
    """Each build has its own files. Values are not compared: a wrong code may be corrected."""
    stack = new_stack(release.default_config + configs.all_bundles(release),
                      machine=describe(machine), software=False, env={"LIBPFM_FORCE_PMU": "none"})
    variables = preloading() | {"SCRIPTED_START": stack.root / "started"}
    stack.wrapper = ["env", *(f"{name}={value}" for name, value in variables.items())]
    withdrawn = r"branch\.(total\.)?(branches|miss_rate)" if machine.startswith("power9") else ""
    assert "perfevent.bundle.os.page_faults" in assert_same_metadata(release, stack, withdrawn)
