#!/usr/bin/env python3
"""Times a release build beside MLIR 22 on the same kernels, and shows how its cost grows with the input.

Needs Linux, GNU time, and mlir-opt and mlir-lsp-server 22 (Debian: `time` and `mlir-22-tools`).
"""

from __future__ import annotations

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import workload
from lsp_client import Client

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "target/release"
TO_PTX = (
    "--pass-pipeline=builtin.module(nvvm-attach-target{chip=sm_80 features=+ptx70 O=2},"
    "gpu.module(convert-scf-to-cf,convert-gpu-to-nvvm,reconcile-unrealized-casts),gpu-module-to-binary{format=isa})"
)


@dataclass
class Cost:
    seconds: float
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds * 1e3:,.1f} ms, {self.mib:,.0f} MiB"


def mlir(tool: str) -> str:
    return shutil.which(f"{tool}-22") or shutil.which(tool, path="/usr/lib/llvm-22/bin") or sys.exit(f"{tool} 22 is missing")


def run(*command: str | Path, status: int = 0) -> Cost:
    """The whole process, or only the parser's part if it prints MLIR's timing report."""
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode != status:
        sys.exit(f"{command[0]} exited with {done.returncode}: {done.stderr[:500]}")
    parser = re.search(r"([\d.]+) \(\s*[\d.]+%\)\s+Parser", done.stderr)
    return Cost(float(parser[1]) if parser else seconds, int(done.stderr.split()[-1]) / 1024)


def median(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.mib for cost in costs))


def compare(label: str, ours: Callable[[], Cost], theirs: Callable[[], Cost], runs: int = 3) -> None:
    pairs = [(ours(), theirs()) for _ in range(runs)]
    mine, peer = median([pair[0] for pair in pairs]), median([pair[1] for pair in pairs])
    print(f"| {label} | {mine} | {peer} | {peer.seconds / mine.seconds:,.1f}x |", flush=True)


def saved(folder: Path, ops: int) -> list[Path]:
    paths = [folder / "bench.choir", folder / "bench.mlir"]
    for path, text in zip(paths, workload.texts(ops), strict=True):
        path.write_text(text)
    return paths


def check(folder: Path) -> None:
    ours, theirs = saved(folder, 1_000_000)
    mine = (BIN / "choir", "check", ours)
    peer = (mlir("mlir-opt"), theirs, "--mlir-timing", "-o", "/dev/null")
    compare("check, 1,000,000 ops", lambda: run(*mine), lambda: run(*peer))
    compare("the same on one core", lambda: run("taskset", "-c", "0", *mine), lambda: run("taskset", "-c", "0", *peer))


def emit(folder: Path) -> None:
    ours, theirs = saved(folder, 10_000)
    mine = (BIN / "choir", "emit", ours, "--target", "ptx")
    compare("PTX, 10,000 ops", lambda: run(*mine), lambda: run(mlir("mlir-opt"), theirs, TO_PTX))


def typist(client: Client, text: str, incremental: bool) -> Callable[[], Cost]:
    """Breaks and mends an op's name in the middle of the file. mlir-lsp-server takes only whole texts."""
    client.open(text)
    offset = text.index("memref.load", len(text) // 2) + len("memref.")
    line, column = text.count("\n", 0, offset), offset - text.rfind("\n", 0, offset) - 1
    span = {"start": {"line": line, "character": column}, "end": {"line": line, "character": column + 1}}

    def break_and_mend() -> Cost:
        seconds = 0.0
        for letter in "xl":
            change = {"range": span, "text": letter} if incremental else {"text": text[:offset] + letter + text[offset + 1 :]}
            start = time.perf_counter()
            errors = [found for found in client.change(change) if found["severity"] == 1]
            seconds += time.perf_counter() - start
            if [found["range"]["start"]["line"] for found in errors] != ([line] if letter == "x" else []):
                sys.exit("the diagnostics do not reflect the edit")
        return Cost(seconds / 2, client.memory_mib())

    return break_and_mend


def edit(folder: Path) -> None:
    for ops, runs in ((100_000, 5), (1_000_000, 3)):
        ours, theirs = workload.texts(ops)
        empty = Path(tempfile.mkdtemp(dir=folder))
        with Client([BIN / "choir-lsp", "--stdio"], empty) as mine, Client([mlir("mlir-lsp-server")], empty) as peer:
            compare(f"edit to diagnostics, {ops:,} ops", typist(mine, ours, True), typist(peer, theirs, False), runs)


def scaling(folder: Path) -> None:
    def one_file(text: Callable[[int], str]) -> Callable[[Path, int], object]:
        return lambda into, ops: (into / "a.choir").write_text(text(ops))

    def small_files(into: Path, ops: int) -> None:
        text = workload.choir_text(100)
        for number in range(ops // 100):
            (into / f"{number}.choir").write_text(text)

    shapes = {
        "many functions": (one_file(workload.choir_text), 0),
        "one huge function": (one_file(lambda ops: workload.texts(ops, one_function=True)[0]), 0),
        "one long line": (one_file(lambda ops: re.sub(r"\n *", " ", workload.choir_text(ops))), 0),
        "many errors": (one_file(lambda ops: workload.choir_text(ops).replace("arith.add", "arith.ad")), 1),
        "small files": (small_files, 0),
    }
    print("\n| `choir check` of | 100,000 ops | 1,000,000 ops | time ratio |\n|---|---|---|---|")
    for label, (write, status) in shapes.items():
        costs = []
        for ops in (100_000, 1_000_000):
            into = Path(tempfile.mkdtemp(dir=folder))
            write(into, ops)
            costs.append(median([run(BIN / "choir", "check", into, status=status) for _ in range(3)]))
        print(f"| {label} | {costs[0]} | {costs[1]} | {costs[1].seconds / costs[0].seconds:.1f} |", flush=True)


def main() -> None:
    figures = {figure.__name__: figure for figure in (check, emit, edit, scaling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=f"any of {', '.join(figures)}; default: all")
    chosen = parser.parse_args().figures or list(figures)
    if unknown := set(chosen) - set(figures):
        parser.error(f"no figure {unknown.pop()}")
    subprocess.run(["cargo", "build", "--release", "--quiet", "--bins"], cwd=ROOT, check=True)
    print("| | Choir | MLIR 22 | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen:
            figures[name](Path(folder))


if __name__ == "__main__":
    main()
