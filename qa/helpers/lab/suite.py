# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the lab's tests in guests, two at a time, and write BUILD/results/lab.*.xml."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lab import guest

TESTS = guest.TOP / "qa/tests/lab"
PYTEST = ["/usr/bin/python3", "-m", "pytest"]
NO_TEST_SELECTED = 5
DEFAULT_CPUS = 4
SIDE_BY_SIDE = 2


def cpus_wanted(file: Path) -> int:
    found = re.search(r"^GUEST_CPUS = (\d+)$", file.read_text(), re.MULTILINE)
    return int(found[1]) if found else DEFAULT_CPUS


def plan_guests(tests: list[str]) -> list[tuple[int, list[str]]]:
    """The usual guests all get the same files, and share them out as they go."""
    by_cpus: dict[int, list[str]] = {}
    for test in tests:
        by_cpus.setdefault(cpus_wanted(Path(test.partition("::")[0])), []).append(test)
    return [(cpus, files) for cpus, files in sorted(by_cpus.items(), reverse=True)
            for _ in files[:SIDE_BY_SIDE if cpus == DEFAULT_CPUS else 1]]


def run_guest(options: argparse.Namespace, files: Path, number: int, cpus: int,
              tests: list[str]) -> bool:
    command = ["env", f"PERFEVENT_BUILD={options.build}", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
               f"LAB_CLAIMS={guest.RESULTS}/{options.name}.claims", *options.env, *PYTEST, "-v",
               "--color=no", f"--junitxml={guest.RESULTS}/{options.name}.{number}.xml",
               *options.pytest, *tests]
    with tempfile.TemporaryFile() as output:
        try:
            status = guest.run(files, command, options.build / "results", cpus,
                               timeout=options.timeout, output=output)
        except guest.GuestFailed as error:
            output.write(str(error).encode())
            status = 1
        output.seek(0)
        print(f"lab: guest {number}, {cpus} CPUs\n{output.read().decode(errors='replace')}",
              flush=True)
    return status in (0, NO_TEST_SELECTED)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False,
                                     epilog="Other options, as --option=value, go to pytest.")
    guest.add_build_option(parser)
    parser.add_argument("--name", default="lab", help="how the result files begin")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds allowed to a guest")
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

    # This leaves the tests compiled, which would take a guest twenty times as long.
    collection = subprocess.run([*PYTEST, "--collect-only", *options.tests], capture_output=True,
                                text=True, check=False)
    if collection.returncode:
        sys.exit(collection.stdout + collection.stderr)

    claims = results / f"{options.name}.claims"
    shutil.rmtree(claims, ignore_errors=True)
    claims.mkdir(parents=True)
    with ThreadPoolExecutor(SIDE_BY_SIDE + 1) as pool:
        runs = [pool.submit(run_guest, options, files, number, cpus, tests)
                for number, (cpus, tests) in enumerate(plan_guests(options.tests))]
    shutil.rmtree(claims)
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
