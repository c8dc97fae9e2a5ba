"""Drives a language server over standard input and output, one message at a time."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

Json = Any


class Client:
    """One server process with one open document."""

    def __init__(self, command: Sequence[str | Path], root: Path, capabilities: Json = None) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.uri, self.version, self.requests = (root / "bench.choir").as_uri(), 0, 0
        self.request("initialize", {"processId": None, "rootUri": root.as_uri(), "capabilities": capabilities or {}})
        self.notify("initialized", {})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, message: dict[str, Json]) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self, wanted: Callable[[Json], bool]) -> Json:
        """The next message that is wanted. The server's own requests are answered with null."""
        assert self.process.stdout
        length = 0
        for header in self.process.stdout:
            if header.lower().startswith(b"content-length:"):
                length = int(header.split(b":")[1])
            elif not header.strip():
                message = json.loads(self.process.stdout.read(length))
                if "method" in message and "id" in message:
                    self.send({"id": message["id"], "result": None})
                elif wanted(message):
                    return message
        raise EOFError("the server has gone")

    def notify(self, method: str, params: Json) -> None:
        self.send({"method": method, "params": params})

    def request(self, method: str, params: Json) -> Json:
        self.requests += 1
        self.send({"id": self.requests, "method": method, "params": params})
        reply = self.receive(lambda message: message.get("id") == self.requests)
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def diagnostics(self) -> Json:
        """Waits for those of the current version."""

        def current(message: Json) -> bool:
            published = message.get("method") == "textDocument/publishDiagnostics"
            return bool(published and message["params"].get("version", self.version) == self.version)

        return self.receive(current)["params"]["diagnostics"]

    def open(self, text: str) -> Json:
        self.version = 1
        document = {"uri": self.uri, "languageId": "choir", "version": 1, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})
        return self.diagnostics()

    def change(self, change: dict[str, Json]) -> Json:
        self.version += 1
        document = {"uri": self.uri, "version": self.version}
        self.notify("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        return self.diagnostics()

    def memory_mib(self, field: str = "VmHWM") -> float:
        """The peak resident size, or with `VmRSS` the current one. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) / 1024
