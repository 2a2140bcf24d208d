# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the programs under test and PCP's own are, and how to run one."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.wait import DEADLINE_SECONDS

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("PERFEVENT_BUILD", "build")

# The installed PCP's settings, such as PCP_BINADM_DIR.
PCP = dict(re.findall(r"^(PCP_\w+)=(.*)$", Path("/etc/pcp.conf").read_text(), re.MULTILINE))
VIEWS = ROOT / "config/pmrep/perfevent.conf"
STOCK = Path(PCP["PCP_PMDASADM_DIR"]) / "perfevent"

Command = list[Any]


def assert_no_sanitizer_report(text: str) -> None:
    assert not re.search(r"\w+Sanitizer|: runtime error: ", text), text


def run(command: Command, env: dict[str, str] | None = None, check: bool = True,
        **options: Any) -> "subprocess.CompletedProcess[str]":
    """Runs a command to its end and captures its output. Options are subprocess.run's."""
    options.setdefault("timeout", DEADLINE_SECONDS)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], env=env, capture_output=True,
                          text=True, errors="surrogateescape", **options)
    assert_no_sanitizer_report(done.stderr)
    assert not check or done.returncode == 0, (
        f"{command} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return done


def is_running(pid: int) -> bool:
    """False for a process that has ended, even if its parent has not yet reaped it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def stop(process: "subprocess.Popen[Any]") -> None:
    try:
        # A daemon that only sets a flag can miss a signal that comes just before it sleeps.
        for _ in range(DEADLINE_SECONDS):
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
                return
        raise TimeoutError(f"{process.args!r} did not end")
    finally:
        process.kill()
