# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the scripts that the tests send over the virtio port, and answers with their results."""

import json
import os
import subprocess
import tempfile
import time
from base64 import b64decode
from glob import glob


def answer(request: dict[str, str]) -> dict[str, str | int]:
    # Files and not pipes, which a daemon that the script starts would hold open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", request["script"]],
                              input=b64decode(request["input"]), stdout=out, stderr=errors,
                              cwd="/root")
        out.seek(0)
        errors.seek(0)
        return {"id": request["id"], "status": done.returncode,
                "stdout": out.read().decode(errors="replace"),
                "stderr": errors.read().decode(errors="replace")}


def main() -> None:
    while not (ports := glob("/dev/vport*p1")):
        time.sleep(0.5)
    port = os.open(ports[0], os.O_RDWR)
    requests, answers = open(port, "rb"), open(port, "wb", closefd=False)
    with open("/dev/console", "w") as console:
        print("ready for commands", file=console)
    while True:
        # The port reads as empty while the host is not connected.
        if line := requests.readline():
            answers.write(json.dumps(answer(json.loads(line))).encode() + b"\n")
            answers.flush()
        else:
            time.sleep(0.2)


main()
