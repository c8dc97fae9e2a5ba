"""The same kernels of 100 ops each, as Choir IR and as MLIR."""

from __future__ import annotations

import itertools
import random
from dataclasses import dataclass, field

OPS_PER_KERNEL = 100
BUFFER = "!memref<?,arith.f32,device>"
PARAMETERS = ["!arith.f32", BUFFER, BUFFER, "!arith.index"]


@dataclass
class Module:
    """Writes each op in both languages."""

    choir: list[str] = field(default_factory=lambda: ["builtin.module() {", "  ^bb0:"])
    mlir: list[str] = field(default_factory=lambda: ["module attributes {gpu.container_module} {", "gpu.module @m {"])
    numbers: itertools.count[int] = field(default_factory=itertools.count)
    indent: str = "    "

    def fresh(self) -> str:
        return f"%{next(self.numbers)}"

    def line(self, choir: str, mlir: str) -> None:
        self.choir.append(self.indent + choir)
        self.mlir.append(mlir)

    def value(self, choir: str, mlir: str, kind: str) -> str:
        name = self.fresh()
        self.line(f"{name} = {choir} : !arith.{kind}", f"{name} = {mlir}")
        return name

    def enter(self, choir: str, arguments: str, mlir: str) -> None:
        self.line(choir + " {", mlir + " {")
        self.choir.append(f"{self.indent}  ^bb0{arguments}:")
        self.indent += "    "

    def leave(self, choir: str, mlir: str) -> None:
        self.line(choir, mlir)
        self.indent = self.indent[4:]
        self.line("}", "}")

    def arith(self, op: str, a: str, b: str, kind: str) -> str:
        return self.value(f"arith.{op}({a}, {b})", f"arith.{op}{kind[0]} {a}, {b} : {kind}", kind)

    def constant(self, number: float, kind: str) -> str:
        literal = f"{number}:{kind[0]}64"
        return self.value(f"arith.constant() properties({literal})", f"arith.constant {number} : {kind}", kind)

    def coordinate(self, choir: str, mlir: str) -> str:
        return self.value(f'gpu.{choir}() {{dim = #attr<gpu.dim>("x")}}', f"gpu.{mlir} x", "index")

    def load(self, buffer: str, index: str) -> str:
        return self.value(f"memref.load({buffer}, {index})", f"memref.load {buffer}[{index}] : memref<?xf32>", "f32")

    def kernel(self, number: int, rounds: int) -> None:
        """Rounds of loads, arithmetic, a loop and a guarded store; five make 100 ops."""
        rng = random.Random(number)

        def mix(a: str, b: str) -> str:
            return self.arith(rng.choice(["add", "mul", "sub"]), a, b, "f32")

        scale, source, target, count = names = [self.fresh() for _ in PARAMETERS]
        inputs = f'input_count = 4:i64, input_types = [{", ".join(PARAMETERS)}], input_types_text = "{",".join(PARAMETERS)}"'
        self.enter(
            f'func.func() {{{inputs}, kernel = #attr<func.kernel>, sym_name = #attr<func.sym_name>("k{number}")}}',
            "(" + ", ".join(f"{name}: {kind}" for name, kind in zip(names, PARAMETERS, strict=True)) + ")",
            f"gpu.func @k{number}({scale}: f32, {source}: memref<?xf32>, {target}: memref<?xf32>, {count}: index) kernel",
        )
        zero, one, carried = self.constant(0, "index"), self.constant(1, "index"), self.constant(number % 97 + 1.5, "f32")
        width = self.coordinate("block_dim", "block_dim")
        first = self.arith("mul", self.coordinate("block_idx", "block_id"), width, "index")
        index = self.arith("add", first, self.coordinate("thread_idx", "thread_id"), "index")
        for _ in range(rounds):
            index = self.arith("add", index, width, "index")
            loaded = self.load(source, index)
            factor = mix(loaded, carried)
            carried = mix(factor, scale)
            start, total, step, so_far = mix(carried, loaded), self.fresh(), self.fresh(), self.fresh()
            self.enter(
                f"{total} = scf.for({zero}, {count}, {one}, {start}) : !arith.f32",
                f"({step}: !arith.index, {so_far}: !arith.f32)",
                f"{total} = scf.for {step} = {zero} to {count} step {one} iter_args({so_far} = {start}) -> (f32)",
            )
            term = mix(self.load(source, self.arith("add", step, index, "index")), factor)
            summed = self.arith("add", so_far, term, "f32")
            self.leave(f"scf.yield({summed})", f"scf.yield {summed} : f32")
            less = f'arith.cmp({index}, {count}) {{predicate = #attr<arith.predicate>("lt")}}'
            inside = self.value(less, f"arith.cmpi ult, {index}, {count} : index", "bool")
            self.enter(f"scf.if({inside})", "", f"scf.if {inside}")
            stored = mix(self.load(target, index), total)
            self.line(f"memref.store({stored}, {target}, {index})", f"memref.store {stored}, {target}[{index}] : memref<?xf32>")
            self.leave("scf.yield()", "")
            carried = mix(total, carried)
        self.leave("func.return()", "gpu.return")


def texts(ops: int, one_function: bool = False) -> tuple[str, str]:
    """Choir IR and MLIR."""
    module = Module()
    for number in range(1 if one_function else ops // OPS_PER_KERNEL):
        module.kernel(number, ops // 18 if one_function else 5)
    return "\n".join([*module.choir, "}", ""]), "\n".join([*module.mlir, "}", "}", ""])


def choir_text(ops: int) -> str:
    return texts(ops)[0]
