# SPDX-License-Identifier: GPL-2.0-or-later
"""A private pmcd on loopback with one perfevent agent: ours, or the stock one.

    with Stack("[dynamic]\\nsoftware.page-faults\\n") as stack:
        stack.client.fetch("perfevent.hwcounters.software.page_faults.value")

Files under stack.root may be changed between Stack() and start().
"""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Iterator

import cpmapi

from harness import programs
from harness.client import Client, PcpError
from harness.machine import tree_environment, write_tree
from harness.pcp_dir import make_pcp_dir
from harness.programs import BUILD, PCP, ROOT, STOCK, Command
from harness.wait import DEADLINE_SECONDS, wait_until

DOMAIN = 127
# pmcd finds an agent's port through "localhost", which not every host maps to ::1.
_NEW_NETWORK = ["unshare", "--net", "--mount", "sh", "-ec", """
    printf '%s localhost\\n' 127.0.0.1 ::1 >etc/hosts; mount --bind etc/hosts /etc/hosts
    ip link set lo up; exec "$@"
""", "sh"]
# Joins a process group, writes its pid to a file, and becomes the agent. A shell cannot join one.
_LAUNCH = ["perl", "-e", """
    my ($group, $path, @agent) = @ARGV;
    setpgrp(0, $group) and open(my $file, ">", "$path.new") or die $!;
    print $file $$;
    close($file) and rename("$path.new", $path) and exec(@agent) or die $!;
"""]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


# Merging would be a third of a stack's start.
@cache
def _merge_namespaces(*texts: str) -> str:
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as directory:
        parts = [Path(directory, f"root_{number}") for number in range(len(texts))]
        for part, text in zip(parts, texts):
            part.write_text(text)
        merged = Path(directory, "root")
        programs.run([Path(PCP["PCP_BINADM_DIR"], "pmnsmerge"), "-f", *parts, merged])
        return merged.read_text()


@dataclass
class Stack:
    config: str | bytes | None            # the text of perfevent.conf; None for no file
    stock: bool = False
    machine: str | Path | None = None     # a described machine in place of /sys
    software: bool = True                 # whether the software PMU serves that machine's PMUs
    linux: bool = False                   # also run PCP's linux agent
    root_agent: bool = False              # and its root agent, which knows of containers
    proc: bool = False                    # and its proc agent
    env: dict[str, str] = field(default_factory=dict)
    options: Command = field(default_factory=list)
    wrapper: Command = field(default_factory=list)      # strace, prlimit; runs in self.root
    program: Path | None = None           # an agent from elsewhere, such as an installed one
    pmns: Path | None = None              # that agent's namespace file
    ipc: str = "pipe binary"              # how pmcd reaches the agent, in pmcd.conf's words
    isolated: bool = False                # pmcd and the agent get a network namespace of their own
    patient: bool = True                  # False keeps pmcd's own 3 s and 5 s limits

    def __post_init__(self) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="perfevent-qa."))
        self.port = free_port()
        self.socket = self.root / "run/pmcd.socket"
        self.host = f"unix:{self.socket}"
        self.sysfs = self.root / "sys"
        self.config_file = self.root / "var/pmdas/perfevent/perfevent.conf"
        self.lock_file = self.root / "var/pmdas/perfevent/perflock"
        self.state_file = self.root / "var/config/pmda/perfevent.ids"
        self.totals_file = self.root / "run/perfevent.totals"
        self.log_file = self.root / "log/perfevent.log"
        self._children: list["subprocess.Popen[Any]"] = []
        self._pid_file = self.root / "tmp/agent.pid"
        # pmcd starts the agent, so to be signalled the agent joins this child's process group.
        # The id stays ours until close() reaps the child.
        self._group_leader = subprocess.Popen(["true"], process_group=0)
        self.env = make_pcp_dir(self.root) | {
            "PMCD_SOCKET": str(self.socket), "PMCD_PORT": str(self.port),
            "PMCD_RESTART_AGENTS": "0",   # a crash must show
        } | (tree_environment(self.sysfs) if self.machine else {}) | self.env
        if self.machine:
            write_tree(self.machine, self.sysfs, self.software)
        if self.config is not None:
            self.write_config(self.config)

    def __enter__(self) -> "Stack":
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> "Stack":
        """Starts pmcd and waits until the agent answers. After stop() it starts them again."""
        self._write_launcher()
        self._write_pmcd_files()
        limits = ["-q", DEADLINE_SECONDS, "-t", DEADLINE_SECONDS] if self.patient else []
        self.pmcd = self.spawn([
            *(_NEW_NETWORK if self.isolated else []),
            "pmcd", "-f", "-A", "-i", "127.0.0.1", "-s", self.socket, "-n", "var/pmns/root",
            "-l", "log/pmcd.log", "-x", "log/pmcd.fatal", *limits])
        wait_until(self._listens, "pmcd to listen")
        self._await_agent()
        return self

    def stop(self) -> None:
        """Stops everything that the stack started, and fails on a sanitizer's report."""
        vars(self).pop("client", None)
        while self._children:
            programs.stop(self._children.pop())
        if self._pid_file.exists():
            self._await_agent_exit()

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self._group_leader.wait()
            shutil.rmtree(self.root)

    def signal_agent(self, how: signal.Signals) -> None:
        assert self._group_leader.returncode is None, "the stack is closed"
        os.killpg(self._group_leader.pid, how)

    @contextmanager
    def agent_stopped(self) -> Iterator[None]:
        self.signal_agent(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal_agent(signal.SIGCONT)

    def restart_agent(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Ends the agent and has pmcd start another; clients keep their contexts."""
        with self.agent_down(how):
            pass

    def restart_pmcd(self) -> None:
        """The stack's other programs keep running."""
        vars(self).pop("client", None)
        programs.stop(self.pmcd)
        self._await_agent_exit()
        self.start()

    @contextmanager
    def agent_down(self, how: signal.Signals = signal.SIGTERM) -> Iterator[None]:
        self.signal_agent(how)
        self._await_agent_exit()
        yield
        self._write_launcher()
        self.pmcd.send_signal(signal.SIGHUP)
        wait_until(self._pid_file.exists, "pmcd to start the agent again")
        self._await_agent()

    def write_config(self, config: str | bytes) -> None:
        self.config_file.write_bytes(config.encode() if isinstance(config, str) else config)

    def reload(self, config: str | bytes | None = None) -> None:
        """Sends SIGHUP, after replacing the config if one is given, and waits for the reload."""
        if config is not None:
            self.write_config(config)
        before = self._reloads()
        self.signal_agent(signal.SIGHUP)
        wait_until(lambda: self._has_reloaded_since(before), "the reload")

    @cached_property
    def client(self) -> Client:
        return self.new_client()

    def new_client(self) -> Client:
        return Client(self.host)

    @property
    def agent_pid(self) -> int:
        """For looking in /proc. To send a signal, use signal_agent()."""
        return int(self._pid_file.read_text())

    @property
    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def run(self, *command: Any, **options: Any) -> "subprocess.CompletedProcess[str]":
        """Runs one of PCP's programs or ours against this stack, as programs.run does."""
        defaults: dict[str, Any] = {"env": self.env, "cwd": self.root}
        return programs.run(list(command), **defaults | options)

    def spawn(self, command: Command, **options: Any) -> "subprocess.Popen[Any]":
        """Starts a program against this stack; it is stopped with the stack."""
        # In a process group of its own, Ctrl-C reaches it only through stop().
        defaults: dict[str, Any] = {"env": self.env, "cwd": self.root,
                                    "stdin": subprocess.DEVNULL, "process_group": 0}
        child = subprocess.Popen([str(word) for word in command], **defaults | options)
        self._children.append(child)
        return child

    def _reloads(self) -> int:
        return int(self.client.value("perfevent.status.reloads"))

    def _has_reloaded_since(self, reloads: int) -> bool:
        try:
            return self._reloads() > reloads
        except PcpError as error:
            # The agent gives this answer during a reload that takes long, as under emulation.
            if error.args[0] != cpmapi.PM_ERR_AGAIN:
                raise
            return False

    def _write_launcher(self) -> None:
        agent = self.program or (STOCK if self.stock else BUILD) / "pmdaperfevent"
        command = [*self.wrapper, *_LAUNCH, self._group_leader.pid, self._pid_file,
                   agent, "-d", DOMAIN, "-l", self.log_file, *self.options]
        (self.root / "agent").write_text(f"exec {shlex.join(map(str, command))}\n")

    def _write_pmcd_files(self) -> None:
        pmdas = Path(PCP["PCP_PMDASADM_DIR"])
        agents = [f"pmcd 2 dso pmcd_init {pmdas}/pmcd/pmda_pmcd.so",
                  f"perfevent {DOMAIN} {self.ipc} /bin/sh {self.root}/agent"]
        own = self.pmns or (STOCK if self.stock else ROOT / "pmda") / "pmns"
        namespaces = [
            "root {\n perfevent\n}\n" + own.read_text().replace("PERFEVENT:", f"{DOMAIN}:") + "\n"]
        for name in ["pmcd", *["linux"] * self.linux, *["root"] * self.root_agent,
                     *["proc"] * self.proc]:
            namespaces.append(Path(PCP["PCP_VAR_DIR"], f"pmns/root_{name}").read_text())
            if not (link := self.root / "var/pmdas" / name).exists():
                link.symlink_to(pmdas / name)
        if self.root_agent:
            agents.append(f"root 1 pipe binary {pmdas}/root/pmdaroot -l log/root.log "
                          f"-s {self.root}/run/root.socket")
        if self.linux:
            agents.append(f"linux 60 pipe binary {pmdas}/linux/pmdalinux -l log/linux.log")
        if self.proc:
            agents.append(f"proc 3 pipe binary {pmdas}/proc/pmdaproc -d 3 -l log/proc.log")
        (self.root / "etc/pcp/pmcd/pmcd.conf").write_text("\n".join(agents) + "\n")
        (self.root / "var/pmns/root").write_text(_merge_namespaces(*namespaces))

    def _logs(self) -> str:
        return "".join(f"--- {log.name}\n{log.read_text(errors='replace')}"
                       for log in sorted((self.root / "log").glob("*.*")))

    def _listens(self) -> bool:
        assert self.pmcd.poll() is None, f"pmcd ended\n{self._logs()}"
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def _await_agent(self) -> None:
        def answers() -> bool:
            try:
                return bool(self.new_client().fetch("perfevent.version"))
            except PcpError as error:
                assert self._pid_file.exists() and programs.is_running(self.agent_pid), (
                    f"{error}\n{self._logs()}")
                return False
        wait_until(answers, "the agent to answer")

    def _await_agent_exit(self) -> None:
        pid = self.agent_pid
        self._pid_file.unlink()
        try:
            wait_until(lambda: not programs.is_running(pid), "the agent to end")
        except TimeoutError:
            self.signal_agent(signal.SIGKILL)
            raise
        programs.assert_no_sanitizer_report(self._logs())
