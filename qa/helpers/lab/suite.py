# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the lab's tests, in a guest for each machine, and write BUILD/results/lab.*.xml."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import guest
from lab.machines import MACHINES

TESTS = guest.TOP / "qa/tests/lab"
PYTEST = ["/usr/bin/python3", "-m", "pytest"]
SIDE_BY_SIDE = 2


def plan_guests(options: argparse.Namespace) -> dict[str, list[str]]:
    """The chosen tests of each machine, the busiest machine first."""
    # This also leaves the tests compiled, which would take a guest twenty times as long.
    with tempfile.NamedTemporaryFile() as plan:
        environment = os.environ | {"LAB_PLAN": plan.name, "PYTHONDONTWRITEBYTECODE": ""}
        collection = subprocess.run([*PYTEST, "--collect-only", *options.pytest, *options.tests],
                                    env=environment, capture_output=True, text=True, check=False)
        if collection.returncode:
            sys.exit(collection.stdout + collection.stderr)
        tests: dict[str, list[str]] = json.load(plan)
    return dict(sorted(tests.items(), key=lambda item: -len(item[1])))


def run_guest(options: argparse.Namespace, files: Path, machine: str, tests: list[str]) -> bool:
    command = ["env", f"PERFEVENT_BUILD={options.build}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
               *options.env, *PYTEST, "-v", "--color=no",
               f"--junitxml={guest.RESULTS}/{options.name}.{machine}.xml", *options.pytest, *tests]
    began = time.monotonic()
    with tempfile.TemporaryFile() as output:
        try:
            status = guest.run(files, command, options.build / "results", machine,
                               timeout=options.timeout, output=output)
        except guest.GuestFailed as error:
            output.write(str(error).encode())
            status = 1
        output.seek(0)
        print(f"lab: {machine}, {time.monotonic() - began:.0f} s\n"
              f"{output.read().decode(errors='replace')}", flush=True)
    return status == 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     epilog="Other options, as --option=value, go to pytest.")
    guest.add_build_option(parser)
    parser.add_argument("--name", default="lab", help="how the result files begin")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds allowed to a guest")
    parser.add_argument("--machine", action="append", choices=MACHINES, help="run only its tests")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("tests", nargs="*", help="files or FILE::TEST (default: all)")
    options, others = parser.parse_known_args()
    options.pytest = others
    options.tests = options.tests or sorted(map(os.path.relpath, TESTS.glob("test_*.py")))
    return options


def main() -> int:
    options = parse_options()
    results = options.build / "results"
    for stale in results.glob(f"{options.name}.*xml"):
        stale.unlink()
    try:
        files = guest.prepare_x86(options.build)
    except guest.NoGuest as reason:
        return subprocess.call([*PYTEST, f"--junitxml={results}/{options.name}.xml",
                                *options.tests], env=os.environ | {"LAB_SKIP": str(reason)})

    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        runs = [pool.submit(run_guest, options, files, machine, tests)
                for machine, tests in plan_guests(options).items()
                if machine in (options.machine or MACHINES)]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
