#!/usr/bin/env python3
"""Compares the registers that `choir report` estimates with those that ptxas assigns.

Needs no GPU, only `pip install nvidia-cuda-nvcc-cu12==12.9.86`.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from code_quality import ROOT, wheel_file
from register_kernels import HELD_OUT, TUNING, module

MEDIAN, NINETIETH = 0.15, 0.35


class Row(NamedTuple):
    name: str
    estimate: int
    real: int

    @property
    def error(self) -> float:
        return self.estimate / self.real - 1


def measure(choir: Path, arch: str, text: str) -> list[Row]:
    path = {"PATH": wheel_file("nvidia-cuda-nvcc-cu12", "nvidia/cuda_nvcc/bin")}
    command = [str(choir), "report", "-", "--arch", arch, "--format", "json"]
    done = subprocess.run(command, input=text, env=os.environ | path, text=True, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(done.stdout)
    kernels = map(json.loads, done.stdout.splitlines())
    return [Row(kernel["entry"], kernel["registers"], kernel["ptxas"]["registers"]) for kernel in kernels]


def show(title: str, rows: list[Row]) -> bool:
    print(f"{title:32}{'estimate':>9}{'ptxas':>7}{'error':>7}")
    for row in rows:
        print(f"  {row.name:30}{row.estimate:9}{row.real:7}{row.error:+7.0%}")
    errors, real = sorted(abs(row.error) for row in rows), [row.real for row in rows]
    median, ninetieth = statistics.median(errors), errors[math.ceil(0.9 * len(errors)) - 1]
    print(f"{len(rows)} kernels of {min(real)} to {max(real)} registers")
    shares = (f"{sum(error <= bound for error in errors)} within {bound:.0%}" for bound in (0.05, 0.15, 0.25, 0.35))
    print(", ".join(shares))
    print(f"error: median {median:.1%}, 90th percentile {ninetieth:.1%}, worst {errors[-1]:.1%}\n")
    return median <= MEDIAN and ninetieth <= NINETIETH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--choir", type=Path, default=ROOT / "target/release/choir")
    parser.add_argument("--arch", default="sm_80", help="sm_80 or later, as some kernels use tensor cores")
    parser.add_argument("--only", choices=["tuning", "held-out"])
    args = parser.parse_args()
    examples = [text for path in sorted(ROOT.glob("examples/*.choir")) if "func.kernel" in (text := path.read_text())]
    sets = {"tuning": [*examples, module(TUNING)], "held-out": [module(HELD_OUT)]}
    met = [
        show(title, [row for text in texts for row in measure(args.choir.resolve(), args.arch, text)])
        for title, texts in sets.items()
        if args.only in (None, title)
    ]
    print(f"target of {MEDIAN:.0%} and {NINETIETH:.0%}: {'met' if all(met) else 'missed'}")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
