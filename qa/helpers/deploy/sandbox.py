# SPDX-License-Identifier: GPL-2.0-or-later
"""The installed PCP in namespaces of its own, where Install may signal by name and write to /etc.
"""

import subprocess
from pathlib import Path

from harness import programs
from harness.programs import BUILD, PCP, ROOT
from harness.wait import wait_until

# Install must work from a path that pmcd.conf cannot hold and that PCP's user cannot read.
CHECKOUT = "/run/private/check out"
PMCD_CONF = PCP["PCP_PMCDCONF_PATH"]
STOCK_DIR = PCP["PCP_PMDAS_DIR"] + "/perfevent"
STOCK_CONFIG = STOCK_DIR + "/perfevent.conf"
BUILD_SECONDS = 600


class Sandbox:
    def __init__(self) -> None:
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin:" + PCP["PCP_BINADM_DIR"],
                    "HOME": "/tmp", "LC_ALL": "C.UTF-8", "B": str(BUILD.relative_to(ROOT)),
                    "CHECKOUT": CHECKOUT}
        self._unshare = subprocess.Popen(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--mount", "--net",
             Path(__file__).with_suffix(".sh"), ROOT, CHECKOUT],
            env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._unshare.stdout and self._unshare.stdout.readline() == b"ready\n"

    def close(self) -> None:
        self._unshare.communicate()

    def run(self, script: str, check: bool = True,
            text: str = "") -> "subprocess.CompletedProcess[str]":
        process = f"/proc/{self._unshare.pid}"
        # Without --root, nsenter would leave a chroot and so miss the overlays. The guard keeps
        # the script from ever running on the real system.
        guard = '[ -d "$CHECKOUT" ] || { echo "not in the sandbox" >&2; exit 99; }\n'
        return programs.run(
            ["nsenter", f"--pid={process}/ns/pid_for_children", f"--mount={process}/ns/mnt",
             f"--net={process}/ns/net", f"--root={process}/root", f"--wd={process}/root",
             "bash", "-ec", guard + script],
            env=self.env, check=check, input=text, timeout=BUILD_SECONDS, start_new_session=True)

    def output(self, script: str) -> str:
        return self.run(script).stdout

    def write(self, path: str, text: str) -> None:
        self.run(f"cat >{path}", text=text)

    def start_pmcd(self) -> None:
        self.run(PCP["PCP_RC_DIR"] + "/pmcd start >/tmp/pmcd.out 2>&1")
        # The script leaves a job behind, which sets agents up.
        wait_until(lambda: self.run("pgrep -f '/pmcd star[t]'", check=False).returncode == 1,
                   "pmcd's start-up script to end")

    def install_stock(self, config: str, answers: str = "") -> None:
        self.write(STOCK_CONFIG, config)
        self.run(f"cd {STOCK_DIR} && ./Install -Q", text=answers)
        wait_until(lambda: self.values("perfevent.active") not in ([], ["0"]), "stock to count")

    def values(self, metric: str) -> list[str]:
        _, count, *values = self.output(f"pmprobe -v {metric}").split()
        return [value.strip('"') for value in values] if int(count) > 0 else []

    def entry(self) -> list[str]:
        """The words of the agent's line in pmcd.conf."""
        return self.output(f"sed -n /^perfevent/p {PMCD_CONF}").split()

    def may_pause(self, user: str, group: str = "nogroup") -> bool:
        """Judged by stock's perfalloc, which has no check of its own that could be left out."""
        done = self.run(f"setpriv --reuid={user} --regid=nogroup --groups={group} "
                        f"timeout 0.3 {STOCK_DIR}/perfalloc", check=False)
        assert done.returncode == 124 or "Permission denied" in done.stdout + done.stderr, done
        return done.returncode == 124

    def assert_has_tables(self, directory: str) -> None:
        """The agent there has the build's event tables, with their licence, and finds them."""
        if not (BUILD / "tables").is_dir():
            return
        assert "GNU GENERAL PUBLIC LICENSE" in self.output(f"cat {directory}/tables/GPL-2.0")
        self.write("/tmp/metric.conf", "[dynamic]\nl3_misses\n")
        assert "is one of perf's metrics" in self.run(
            f"PERF_CPUID=AuthenticAMD-25-11-1 setpriv --reuid={PCP['PCP_USER']} "
            f"{directory}/pcp-perfevent check -n /tmp/metric.conf", check=False).stdout

    def pcp_files(self) -> set[str]:
        """Each file and link of PCP's configuration and programs, with its checksum or target."""
        places = " ".join([PCP["PCP_SYSCONF_DIR"], PCP["PCP_PMDAS_DIR"], PCP["PCP_BINADM_DIR"],
                           PCP["PCP_PMDASADM_DIR"] + "/perfevent",
                           PCP["PCP_VAR_DIR"] + "/config", PCP["PCP_VAR_DIR"] + "/pmns/perfevent"])
        # The agents' own state and the lock are meant to stay.
        return set(self.run(f"find {places} -name pmda -prune -o -name perflock "
                            "-o -type l -printf '%p %l\\n' -o -type f -exec md5sum {} +",
                            check=False).stdout.splitlines())
