"""Tries each limit of docs/limits.md just past its edge, with 4 GiB of address space and a minute of CPU time.

    . .ci/vulkan; python3 tests/bench/limits.py [--programs target/release] [WORD...]

Linux only. It fails unless every answer is the documented one. Words choose the cases that have one in their titles.
"""

from __future__ import annotations

import argparse
import base64
import re
import resource
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import limit_inputs as text
from limit_inputs import BARRIER, DOUBLE, LOAD, array, calls, fragment, kernel, kernels, nested, scalars, sines
from lsp_client import Client, Json

ROOT = Path(__file__).resolve().parents[2]
CAPPED = ["prlimit", f"--as={4 << 30}", "--cpu=60"]


@dataclass
class Command:
    """`choir VERB a.choir FLAGS`, which must end with this status and print a line that matches `says`."""

    title: str
    source: str
    line: str
    status: int
    says: str
    scene: str = ""
    padded_to: int = 0

    def attempt(self, programs: Path, folder: Path) -> tuple[bool, str]:
        (folder / "a.toml").write_text(self.scene)
        with (folder / "a.choir").open("w") as file:
            file.write(self.source)
            file.truncate(self.padded_to or None)
        verb, *flags = self.line.split()
        command = [*CAPPED, str(programs / "choir"), verb, "a.choir", *flags]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        printed = done.stderr + done.stdout
        found = re.search(f".*({self.says}).*", printed)
        return bool(found) and done.returncode == self.status, f"{done.returncode}: {found[0] if found else printed}"


@dataclass
class Request:
    """A request about an open source, whose answer `measure` must turn into `expected`. With no method, the
    answer is the first list of diagnostics that is not empty."""

    title: str
    source: str
    method: str
    params: Json
    measure: Callable[[Json], object]
    expected: object

    def attempt(self, programs: Path, folder: Path) -> tuple[bool, str]:
        with Client([*CAPPED, programs / "choir-lsp", "--stdio"], folder) as client:
            answer = client.open(self.source)
            if self.method:
                answer = client.request(self.method, {"textDocument": {"uri": client.uri}, **self.params})
            while not answer and not self.method:
                answer = client.diagnostics()
        return self.measure(answer) == self.expected, str(self.measure(answer))


def emit(target: str) -> str:
    return f"emit --target {target} -o out"


def run(grid: str = "1", block: int = 1, buffer: str = "zeros:4", flags: str = "") -> str:
    return f"run --grid {grid} --block {block} --arg {buffer} --arg 0 --arg true {flags}"


def render(size: str = "4x4") -> str:
    return f"render --size {size} -o out.png"


def sources() -> Iterator[Command]:
    yield Command("file size", "", "check", 2, "512 MiB", padded_to=(512 << 20) + 1)
    yield Command("transcript size", "observation input-ir\n", "check", 2, "2048 MiB", padded_to=(2 << 30) + 1)
    yield Command("nested regions", nested(255), "check", 1, "256")
    yield Command("nested lists", kernel(f"mine.op() {{a = {'[' * 257}{']' * 257}}}\n"), "check", 1, "256")
    yield Command("diagnostics", kernel("oops\n" * 101), "check", 1, "1 more diagnostic")
    yield Command("hazard work", kernel(BARRIER.join(map(text.branch, [DOUBLE] * 100_000))), "check", 0, "0 errors")
    yield Command("hazard cells", array(262_145, "shared"), "check", 0, "0 errors")


def targets() -> Iterator[Command]:
    yield Command("inlined ops", calls(18, 2), emit("ptx"), 1, "1000000 ops")
    yield Command("inlined depth", calls(256, 1), emit("ptx"), 1, "256")
    yield Command("inlined returns", calls(0, 1, text.branch("func.return()\n") * 129 + DOUBLE), emit("ptx"), 1, "128")
    yield Command("array size", array(2**29 + 1, "shared"), emit("ptx"), 1, "2 GiB")
    yield Command("array alignment", array(4, "shared", ";alignment=8192"), emit("ptx"), 1, "4096")
    yield Command("chosen views", text.chosen_views(17), emit("ptx"), 1, "16")
    yield Command("stacked views", text.stacked_views(33), emit("ptx"), 1, "error.* 32 ")
    for target in "msl", "spirv", "wgsl":
        yield Command(f"{target} global", text.kernel_with_table(32_768), emit(target), 1, "32767")
    yield Command("expanded values", sines(30_000), emit("ptx"), 1, "2000000 values")
    yield Command("ptx shared memory", array(12_289, "shared"), emit("ptx"), 1, "49152")
    yield Command("ptx local memory", array(131_073, "local"), emit("ptx"), 1, "524288")
    yield Command("ptx parameters", scalars(4096), emit("ptx"), 1, "32764")
    yield Command("ptx parameters before sm_70", scalars(513), emit("ptx") + " --arch sm_61", 1, "sm_70")
    yield Command("msl parameters", scalars(32), emit("msl"), 1, "31")
    yield Command("msl shared memory", array(8193, "shared"), emit("msl"), 1, "32768")
    yield Command("msl nesting", nested(241), emit("msl"), 1, "240")
    yield Command("msl colour targets", fragment(location=8), emit("msl"), 1, "error.* [78]")
    texture = "%t = gpu.sampled_texture() {group = 0:i64, binding = 16:i64} : !gpu.sampled_texture\n"
    sample = f"%r, %g, %b, %a = gpu.sample(%t, %z, %z) : {', '.join(['!arith.f32'] * 4)}\n"
    yield Command("msl textures", fragment(texture + sample, "%r"), emit("msl"), 1, "0 to 15")
    yield Command("msl uniforms", text.uniform(8, 0), emit("msl"), 1, "0 to 7")
    yield Command("spirv scalars", scalars(17), emit("spirv"), 1, "128")
    yield Command("wgsl array", array(65_536, "local"), emit("wgsl"), 1, "65535")
    yield Command("wgsl nesting", nested(61), emit("wgsl"), 1, "60")
    yield Command("machine instructions", sines(2130), emit("machine"), 1, "200000")
    yield Command("machine live values", text.live_across_branches(1500, 1500), emit("machine"), 1, "4000000 values")


def runs() -> Iterator[Command]:
    small, scattered = kernel(DOUBLE), text.every_other_element()
    yield Command("run threads", small, run(block=1025), 2, "1024")
    yield Command("run blocks", small, run("65536,65536"), 2, "4294967295")
    yield Command("run buffer", small, run(buffer="zeros:536870913"), 2, "to 536870912")
    yield Command("run copy of a buffer", small, run(buffer="zeros:536870912"), 2, "more than is free")
    yield Command("run sanitizer's records", scattered, run("131072", 1024, "zeros:268435456"), 2, "--no-sanitize")
    yield Command("run shared memory", array(262_145, "shared"), run(), 1, "1048576")
    yield Command("run local memory", array(131_073, "local"), run(), 1, "524288")
    yield Command("run inlined ops", calls(18, 2), run(), 1, "1000000 ops")
    yield Command("run steps", kernel(text.loop(DOUBLE)), run(), 1, "--max-steps")
    yield Command("run waiting blocks", text.grid_barrier(12_288), run("30000", flags="--arg zeros:1"), 1, "step-limit")
    yield Command("run unordered accesses", text.grid_barrier(1), run("1025", flags="--arg zeros:1"), 0, r"\[1025\]")
    on_vulkan = "--device vulkan"
    yield Command("vulkan blocks", small, run("65536", flags=on_vulkan), 2, "65535")
    yield Command("vulkan shared memory", array(8193, "shared"), run(flags=on_vulkan), 2, "32768")
    yield Command("vulkan buffer", small, run(buffer="zeros:33554433", flags=on_vulkan), 2, "134217728")


def draws() -> Iterator[Command]:
    in_scene = "render --scene a.toml -o out.png"
    yield Command("image side", fragment(), render("16385x1"), 2, "16384")
    yield Command("image pixels", fragment(), render("8193x8192"), 2, "pixels")
    vertex = text.function("v", "vertex", "", text.ORIGIN)
    bare = 'size = [4, 4]\n[[draw]]\nvertex = "v"\nfragment = "f"\n'
    yield Command("draw vertices", fragment(before=vertex), in_scene, 1, "4194304", bare + "vertices = 4194305")
    yield Command("draw triangles", fragment(before=vertex), in_scene, 1, "67108864", bare + "vertices = 3\ninstances = 67108865")
    local = "%a = memref.alloca() : !memref<262145,arith.f32,local>\nmemref.store(%z, %a, %i)\n" + LOAD.replace("%x", "%a")
    for title, line in ("stage", render()), ("object", emit("object")):
        yield Command(f"{title} arrays", fragment(local, "%v"), line, 1, "1048576")
        yield Command(f"{title} global", text.fragment_with_table(4097), line, 1, "4096")
    yield Command("stage loop", fragment(text.loop()), render(), 1, "loop")
    yield Command("stage instructions", fragment(text.chain(12_600, "sin(LAST)", "%z"), "%s"), render(), 1, "1000000")
    yield Command("stage uniform binding", text.uniform(8, 0), render(), 1, "0 to 7")
    yield Command("stage uniform size", text.uniform(0, 2048), render(), 1, "2048")


def editor() -> Iterator[Request]:
    def at(source: str, piece: str) -> Json:
        """The end of the piece's last occurrence."""
        before = source[: source.rindex(piece) + len(piece)].split("\n")
        return {"position": {"line": len(before) - 1, "character": len(before[-1])}}

    def longest_block(hover: Json) -> int:
        return max(len(block.splitlines()) - 1 for block in str(hover["contents"]["value"]).split("```"))

    def listed(answer: Json) -> int:
        return len(answer["items"])

    def lensed(lenses: Json) -> int:
        return len({lens["range"]["start"]["line"] for lens in lenses})

    def side(preview: Json) -> object:
        return struct.unpack(">I", base64.b64decode(preview["png"])[16:20])[0] if preview["png"] else preview["problem"]

    def refused(word: str) -> Callable[[Json], object]:
        return lambda preview: word in (preview["problem"] or "") or preview["problem"]

    def padded(size: int) -> str:
        """Two unused values in the first function, and two in the last."""
        first = text.function("first", "kernel", text.PARAMETERS, LOAD)
        return kernel(LOAD, before=first + text.function("long", "kernel", "", "//\n" * (size // 3)))


    long, many, on = sines(201), kernels(5001), "textDocument/"
    yield Request("editor diagnostics", kernel("oops\n" * 1001), "", {}, len, 1000)
    yield Request("editor hover", long, on + "hover", at(long, "func.fu"), longest_block, 60)
    yield Request("editor completion", long, on + "completion", at(long, "store(%"), listed, 200)
    yield Request("editor symbols", many, "workspace/symbol", {"query": "k"}, len, 1000)
    yield Request("editor lenses", many, on + "codeLens", {}, lensed, 2000)
    yield Request("editor folds", many, on + "foldingRange", {}, len, 5000)
    yield Request("editor faded names, within", padded(250 << 10), "", {}, len, 4)
    yield Request("editor faded names", padded(256 << 10), "", {}, len, 2)
    yield Request("editor tokens", padded(8 << 20), on + "semanticTokens/full", {}, bool, False)
    slow, large = (fragment(text.chain(count, "sin(LAST)", "%z"), "%s") for count in (300, 1300))
    yield Request("preview time", slow, "choir/preview", {"entry": "f", "size": 4096}, refused("3 seconds"), True)
    yield Request("preview instructions", large, "choir/preview", {"entry": "f"}, refused("100000"), True)
    yield Request("preview size", fragment(), "choir/preview", {"entry": "f", "size": [4097, 1]}, side, 4096)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--programs", type=Path, default=ROOT / "target/release")
    options = parser.parse_args()
    cases: list[Command | Request] = [*sources(), *targets(), *runs(), *draws(), *editor()]
    chosen = [case for case in cases if not options.words or any(word in case.title for word in options.words)]
    failed = 0
    for case in chosen:
        start = cpu_seconds()
        with tempfile.TemporaryDirectory() as folder:
            is_right, answer = case.attempt(options.programs.resolve(), Path(folder))
        failed += not is_right
        print(f"{'ok' if is_right else 'WRONG':5} {case.title:28} {cpu_seconds() - start:5.1f} s  {answer[:200]!r}", flush=True)
    sys.exit(f"{failed} of {len(chosen)} answers are wrong" if failed or not chosen else 0)


if __name__ == "__main__":
    main()
