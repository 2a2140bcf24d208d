# SPDX-License-Identifier: GPL-2.0-or-later
"""A pmproxy on loopback in front of a private stack, with a key server if history is wanted."""

import json
import shutil
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.stack import Stack, free_port
from harness.wait import DEADLINE_SECONDS, wait_until

KEY_SERVER = shutil.which("valkey-server") or "redis-server"

# [redis] became [keys] in PCP 6.3.
CONFIG = """\
[pmproxy]
pcp.enabled = false
redis.enabled = false
secure.enabled = false
[redis]
enabled = {history}
servers = 127.0.0.1:{keys_port}
[keys]
enabled = {history}
servers = 127.0.0.1:{keys_port}
[discover]
enabled = false
[pmsearch]
enabled = false
[pmseries]
enabled = {history}
"""


class ProxyError(Exception):
    pass


def await_port(port: int) -> None:
    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    wait_until(listens, f"a server on port {port}")


class Proxy:
    """Starts at once, and is stopped with the stack."""

    def __init__(self, stack: Stack, history: bool = False) -> None:
        self.stack = stack
        self.keys_port = free_port()
        if history:
            stack.spawn([KEY_SERVER, "--bind", "127.0.0.1", "--port", self.keys_port,
                         "--save", ""], stdout=subprocess.DEVNULL)
            await_port(self.keys_port)
        self.config = stack.root / "etc/pcp/pmproxy.conf"
        self.config.write_text(
            CONFIG.format(history=str(history).lower(), keys_port=self.keys_port))
        self.port = free_port()
        self.process = stack.spawn(
            ["pmproxy", "-f", "-A", "-i", "127.0.0.1", "-p", self.port, "-c", self.config,
             "-s", "run/pmproxy.socket", "-l", "log/pmproxy.log"])
        await_port(self.port)
        if history:
            wait_until(self._reaches_keys, "pmproxy to reach its key server")

    def text(self, path: str, **query: Any) -> str:
        # urllib sends "Connection: close", on which pmproxy 6.0 cuts a long reply short.
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_SECONDS)) as server:
            server.request("GET", f"{path}?{urlencode(query)}")
            reply = server.getresponse()
            body = reply.read().decode()
        if reply.status != 200:
            raise ProxyError(f"{path} {query}: {body}")
        return body

    def get(self, path: str, **query: Any) -> Any:
        return json.loads(self.text(path, **query))

    def load(self, archive: Path) -> None:
        self.stack.run("pmseries", "-c", self.config, "-h", "127.0.0.1", "-p", self.keys_port,
                       "--load", archive)

    def _reaches_keys(self) -> bool:
        try:
            self.get("/series/metrics", match="none")
        except ProxyError:
            return False
        return True
