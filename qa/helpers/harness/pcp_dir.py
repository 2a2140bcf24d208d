# SPDX-License-Identifier: GPL-2.0-or-later
"""A private copy of PCP's directories, so that no test touches the installed ones."""

import os
import shutil
from pathlib import Path

from harness.programs import BUILD, PCP

_MOVED = {
    "PCP_VAR_DIR": "var", "PCP_PMDAS_DIR": "var/pmdas", "PCP_RUN_DIR": "run",
    "PCP_LOG_DIR": "log", "PCP_ARCHIVE_DIR": "log/pmlogger", "PCP_TMP_DIR": "var/tmp",
    "PCP_TMPFILE_DIR": "tmp", "PCP_RC_DIR": "etc/init.d", "PCP_SYSTEMDUNIT_DIR": "etc/systemd",
    "PCP_SYSCONF_DIR": "etc/pcp",
}
_MADE = ["var/pmns", "var/pmdas/perfevent", "var/config/derived", "etc/pcp/pmcd",
         "etc/pcp/labels/optional"]
_OWNED_BY_PCP = ["var/config/pmda", "var/tmp/pmlogger", "var/tmp/pmie", "run", "log"]


def make_pcp_dir(root: Path) -> dict[str, str]:
    """Lays the directories out under root and returns the environment that selects them."""
    root.chmod(0o755)
    for directory in [*_MOVED.values(), *_MADE, *_OWNED_BY_PCP]:
        (root / directory).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    for directory in _OWNED_BY_PCP if os.geteuid() == 0 else []:
        shutil.chown(root / directory, PCP["PCP_USER"], PCP["PCP_GROUP"])

    settings = PCP | {name: str(root / directory) for name, directory in _MOVED.items()}
    settings["PCP_PMCDCONF_PATH"] = str(root / "etc/pcp/pmcd/pmcd.conf")
    conf = root / "etc/pcp.conf"
    conf.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

    inherited = {name: value for name, value in os.environ.items()
                 if not name.startswith(("PCP_", "SYSFS_", "LIBPFM_"))}
    # PCP's Python tools need the distribution's interpreter ahead of any other.
    path = [str(BUILD), PCP["PCP_BIN_DIR"], PCP["PCP_BINADM_DIR"], os.environ["PATH"]]
    return inherited | {"PCP_DIR": str(root), "PCP_CONF": str(conf), "PATH": ":".join(path),
                        "PMLOGGER_LOCAL": "1", "LC_ALL": "C.UTF-8"}
