"""Draws the shader examples with `choir render` and their GLSL twins with Mesa's llvmpipe; compares pictures and times.

usage: python tests/bench/llvmpipe.py [--choir target/release/choir] [--size 1024] [--frames 50] [--rounds 5]

Needs moderngl, numpy, pillow and Mesa's EGL. Both sides use every core that the process may run on, so `taskset`
chooses them. A frame is the clear and the draws; compiling and PNG encoding are left out. The time is the least of the
rounds' medians. Fails if a picture differs by more than 2 of 255 on more than 0.5% of its pixels.
"""

from __future__ import annotations

import argparse
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import moderngl
import numpy as np
from numpy.typing import NDArray
from PIL import Image

ROOT = Path(__file__).resolve().parents[2]
TWINS = sorted((ROOT / "tests/bench/glsl").glob("*.glsl"))
PUSH_BINDING = 8
LEAST_CLOSE = 0.995

# OpenGL's first row is at y = -1, as ours is; only its depth range differs.
VERTEX_PRELUDE = """#define VERTEX
void set_position(vec4 p) { gl_Position = vec4(p.xy, 2.0 * p.z - p.w, p.w); }
"""

Pixels = NDArray[np.uint8]


def block(words: list[float]) -> bytes:
    packed = b"".join(struct.pack("<f" if isinstance(word, float) else "<i", word) for word in words)
    return packed.ljust(2048, b"\0")


def bind_texture(gl: moderngl.Context, unit: int, table: dict[str, str]) -> None:
    image = Image.open(ROOT / "examples" / table["file"]).convert("RGBA")
    texture = gl.texture(image.size, 4, image.tobytes())
    mode = gl.NEAREST if table["filter"] == "nearest" else gl.LINEAR
    texture.filter = (mode, mode)
    texture.repeat_x = texture.repeat_y = table["address"] == "repeat"
    texture.use(unit)


def prepare(gl: moderngl.Context, twin: Path, draw: dict[str, Any]) -> Callable[[], None]:
    """Sets the state of a scene's only draw, and gives the call that draws it."""
    head, source = f"#version 450\n#define PUSH {PUSH_BINDING}\n", twin.read_text()
    program = gl.program(vertex_shader=head + VERTEX_PRELUDE + source, fragment_shader=head + source)
    members = {name: program[name] for name in program}
    names = {member.location: name for name, member in members.items() if isinstance(member, moderngl.Attribute)}
    attributes = [
        (gl.buffer(np.array(rows, np.float32).tobytes()), f"{len(rows[0])}f", names[int(location)])
        for location, rows in draw["attributes"].items()
    ]
    indices = gl.buffer(np.array(draw["indices"], np.uint32).tobytes()) if "indices" in draw else None
    vertices = gl.vertex_array(program, attributes, index_buffer=indices)
    for binding, words in {**draw.get("uniforms", {}), PUSH_BINDING: draw.get("push", [])}.items():
        gl.buffer(block(words)).bind_to_uniform_block(int(binding))
    for unit, table in draw.get("textures", {}).items():
        bind_texture(gl, int(unit), table)
    gl.enable_only(gl.DEPTH_TEST if draw.get("depth") == "less" else gl.NOTHING)
    return lambda: vertices.render(gl.TRIANGLE_STRIP if draw.get("topology") == "strip" else gl.TRIANGLES)


def with_llvmpipe(gl: moderngl.Context, twin: Path, size: int, frames: int) -> tuple[Pixels, float]:
    scene = tomllib.loads((ROOT / "examples" / f"{twin.stem}.toml").read_text())
    (draw,) = scene["draw"]
    depth = gl.depth_renderbuffer((size, size)) if "depth" in draw else None
    target = gl.framebuffer(gl.renderbuffer((size, size)), depth)
    target.use()
    render = prepare(gl, twin, draw)

    def frame() -> float:
        start = time.perf_counter()
        target.clear(*scene["clear"])
        render()
        gl.finish()
        return 1000 * (time.perf_counter() - start)

    frame()  # llvmpipe compiles on the first draw
    median = statistics.median(frame() for _ in range(frames))
    return np.frombuffer(target.read(components=4), np.uint8).reshape(size, size, 4), median


def with_choir(choir: Path, name: str, size: int, frames: int) -> tuple[Pixels, float]:
    example = ROOT / "examples" / name
    with tempfile.TemporaryDirectory() as folder:
        picture = Path(folder) / "out.png"
        command = [str(choir), "render", f"{example}.choir", "--scene", f"{example}.toml", "-o", str(picture)]
        command += ["--size", f"{size}x{size}", "--frames", str(frames)]
        report = subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True).stderr
        return np.asarray(Image.open(picture).convert("RGBA")), float(re.findall(r"([\d.]+) ms", report)[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--choir", type=Path, default=ROOT / "target/release/choir")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--frames", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()

    cores = len(os.sched_getaffinity(0))
    os.environ.update(EGL_PLATFORM="surfaceless", LIBGL_ALWAYS_SOFTWARE="1")
    settings: dict[str, Any] = {"backend": "egl"}
    gl = moderngl.create_context(require=450, standalone=True, **settings)
    if "llvmpipe" not in gl.info["GL_RENDERER"]:
        sys.exit(f"expected llvmpipe, found {gl.info['GL_RENDERER']}")
    print(f"{args.size}x{args.size}, {cores} cores, {gl.info['GL_RENDERER']}, {gl.info['GL_VERSION']}\n")
    print("| example | within 2 of 255 | choir, ms | llvmpipe, ms | ratio |\n|---|---|---|---|---|")
    all_close = True
    for twin in TWINS:
        rounds = [
            (with_choir(args.choir, twin.stem, args.size, args.frames), with_llvmpipe(gl, twin, args.size, args.frames))
            for _ in range(args.rounds)
        ]
        (ours, _), (theirs, _) = rounds[0]
        close = float((np.abs(ours.astype(int) - theirs).max(axis=2) <= 2).mean())
        our_time, their_time = (min(time for _, time in side) for side in zip(*rounds, strict=True))
        print(f"| {twin.stem} | {close:.3%} | {our_time:.2f} | {their_time:.2f} | {our_time / their_time:.2f} |")
        all_close &= close >= LEAST_CLOSE
    return 0 if all_close else 1


if __name__ == "__main__":
    sys.exit(main())
