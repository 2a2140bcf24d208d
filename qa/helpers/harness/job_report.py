# SPDX-License-Identifier: GPL-2.0-or-later
"""Running pcp perfevent job."""

import json
import os
from typing import Any

from harness.programs import BUILD, run


def run_job(*words: Any, status: int = 0, env: dict[str, str] | None = None) -> Any:
    done = run([BUILD / "pcp-perfevent", "job", *words],
               env=os.environ | {"TZ": "UTC"} | (env or {}), check=False)
    assert done.returncode == status, done.stderr
    return done


def runs_of(*words: Any) -> Any:
    return json.loads(run_job("--json", *words).stdout)["runs"]
