# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian guest under QEMU, with systemd and no network, that runs scripts as root."""

import json
import socket
import subprocess
import time
import uuid
from base64 import b64encode
from pathlib import Path

from harness.programs import run
from harness.wait import wait_until

# Emulation is slow, and the host may be busy. Only a failing test waits this out.
PATIENCE_SECONDS = 600


def _connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    wait_until(lambda: connection.connect_ex(str(path)) == 0, f"QEMU to listen on {path}")
    connection.settimeout(PATIENCE_SECONDS)
    return connection


class Guest:
    """`files` is what make-disk made. `work` gets the sockets and the console's log."""

    def __init__(self, files: Path, work: Path) -> None:
        self.files, self.work = files, work
        self._qemu: subprocess.Popen[bytes] | None = None

    def start(self, snapshot: str | None = None) -> None:
        self.stop()
        (self.work / "console.log").unlink(missing_ok=True)
        self._qemu = subprocess.Popen([
            "qemu-system-x86_64", "-accel", "tcg,thread=single", "-m", "2G",
            "-nodefaults", "-nic", "none", "-display", "none", "-rtc", "clock=vm",
            "-kernel", self.files / "kernel", "-initrd", self.files / "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet mitigations=off norandmaps"
                       " preempt=full",
            "-drive", f"file={self.files}/disk.qcow2,if=virtio,cache=unsafe",
            "-device", "virtio-rng", "-serial", f"file:{self.work}/console.log",
            "-qmp", f"unix:{self.work}/qmp,server=on,wait=off",
            "-chardev", f"socket,id=commands,path={self.work}/commands,server=on,wait=off",
            "-device", "virtio-serial", "-device", "virtserialport,chardev=commands",
            *(["-loadvm", snapshot] if snapshot else [])], stdin=subprocess.DEVNULL)

    def stop(self) -> None:
        if self._qemu:
            self._qemu.terminate()
            self._qemu.wait()
            self._qemu = None

    def snapshots(self) -> list[str]:
        listing = run(["qemu-img", "snapshot", "-U", "-l", self.files / "disk.qcow2"]).stdout
        return [line.split()[1] for line in listing.splitlines()[2:]]

    def delete(self, snapshot: str) -> None:
        self.stop()
        run(["qemu-img", "snapshot", "-d", snapshot, self.files / "disk.qcow2"])

    def save(self, name: str) -> None:
        with _connect(self.work / "qmp") as connection, connection.makefile("rw") as stream:
            for request in ({"execute": "qmp_capabilities"},
                            {"execute": "human-monitor-command",
                             "arguments": {"command-line": f"savevm {name}"}}):
                print(json.dumps(request), file=stream, flush=True)
                answer = next(answer for answer in map(json.loads, stream)
                              if "return" in answer or "error" in answer)
                assert not answer.get("return") and "error" not in answer, answer

    def attempt(self, script: str, input: bytes = b"") -> subprocess.CompletedProcess[str]:
        """Runs the script with bash -e -o pipefail."""
        request = {"id": uuid.uuid4().hex, "script": script, "input": b64encode(input).decode()}
        with _connect(self.work / "commands") as connection, connection.makefile("rb") as stream:
            connection.sendall(json.dumps(request).encode() + b"\n")
            answer = json.loads(next(line for line in stream if request["id"].encode() in line))
        return subprocess.CompletedProcess(script, answer["status"], answer["stdout"],
                                           answer["stderr"])

    def run(self, script: str, input: bytes = b"") -> str:
        done = self.attempt(script, input)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout

    def write(self, path: str, content: str | bytes, mode: str = "644") -> None:
        self.run(f"install -D -m {mode} /dev/stdin {path}",
                 content.encode() if isinstance(content, str) else content)

    def wait_for(self, script: str, seconds: float = PATIENCE_SECONDS) -> str:
        """Repeats the script until it succeeds, and returns what it then prints."""
        deadline = time.monotonic() + seconds
        while (done := self.attempt(script)).returncode != 0:
            assert time.monotonic() < deadline, f"{script}\n{done.stdout}{done.stderr}"
            time.sleep(2)
        return done.stdout

    def wait_for_boot(self) -> None:
        # What is sent before the guest opens its port may be lost.
        console = self.work / "console.log"
        wait_until(lambda: console.exists() and b"ready for commands" in console.read_bytes(),
                   "the guest to boot", PATIENCE_SECONDS)
        self.attempt("systemctl is-system-running --wait")

    def reboot(self) -> None:
        assert self._qemu
        self.run("systemd-run --on-active=1 systemctl poweroff")
        self._qemu.wait(PATIENCE_SECONDS)
        self.start()
        self.wait_for_boot()
