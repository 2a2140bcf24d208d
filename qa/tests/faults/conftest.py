# SPDX-License-Identifier: GPL-2.0-or-later
"""`pcp-perfevent check -n` on a POWER10 sysfs tree, for the tests of config files."""

from pathlib import Path
from typing import Callable, Sequence

import pytest

from harness.machine import MACHINES, tree_environment, write_tree
from harness.pcp_dir import make_pcp_dir
from harness.programs import BUILD, run

# A large text is given as a function, so that it is made only when its test runs.
Content = str | bytes | Callable[[], str | bytes]


@pytest.fixture(scope="session")
def power10(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    root = tmp_path_factory.mktemp("power10")
    write_tree(MACHINES / "power10.machine", root / "sys")
    return make_pcp_dir(root) | tree_environment(root / "sys")


@pytest.fixture
def dry_run(power10: dict[str, str], tmp_path: Path) -> Callable[..., str]:
    """Writes perfevent.conf and a bundle named "own", and returns the output of `check`."""
    def check(config: Content, bundle: Content = "", wrapper: Sequence[str] = ()) -> str:
        files = {tmp_path / "perfevent.conf": config, tmp_path / "bundles/own.conf": bundle}
        (tmp_path / "bundles").mkdir(exist_ok=True)
        for file, content in files.items():
            text = content() if callable(content) else content
            file.write_bytes(text.encode() if isinstance(text, str) else text)
        done = run([*wrapper, BUILD / "pcp-perfevent", "check", "-nv", tmp_path / "perfevent.conf"],
                   env=power10, check=False, timeout=600)
        for file in files:
            file.unlink()
        assert (done.returncode, done.stderr) == ("\nerror: " in done.stdout, "")
        return done.stdout
    return check
