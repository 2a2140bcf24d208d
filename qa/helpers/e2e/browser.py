# SPDX-License-Identifier: GPL-2.0-or-later
"""Headless Chromium, driven by its DevTools protocol over a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

from harness.programs import stop
from harness.wait import DEADLINE_SECONDS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]


class Browser:
    """One tab. `events` are those since the page was opened."""

    def __init__(self, directory: Path) -> None:
        flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
        # It reads descriptor 3 and writes 4. Its zone is one that no test's archive has.
        with open(directory / "chromium.log", "wb") as log:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", str(CHROMIUM), *flags,
                 f"--user-data-dir={directory}/profile", "about:blank"],
                env={**os.environ, "HOME": str(directory), "TZ": "Pacific/Chatham"},
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0)
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ["Page", "Runtime", "Network", "Log"]:
            self.call(f"{domain}.enable")

    def close(self) -> None:
        stop(self.process)

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], DEADLINE_SECONDS)[0], "no answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium ended; see chromium.log"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path, width: int = 1280, height: int = 900) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.events.clear()
        loader = self.call("Page.navigate", url=page.as_uri())["loaderId"]
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        while not any((event["loaderId"], event["name"]) == (loader, "load")
                      for event in self.seen("Page.lifecycleEvent")):
            self.receive()

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def mouse(self, action: str, x: float, y: float) -> None:
        """The action is Moved, Pressed or Released."""
        button = {} if action == "Moved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y, **button)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def requests(self) -> list[str]:
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]

    def errors(self) -> list[Any]:
        """Exceptions, and whatever the browser logged, such as a breach of the page's policy."""
        self.evaluate("0")
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")
