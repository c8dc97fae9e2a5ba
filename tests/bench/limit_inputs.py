"""Choir text of a chosen size, for limits.py."""

from __future__ import annotations

from collections.abc import Callable

KINDS = {
    "helper": "",
    "kernel": "kernel = #attr<func.kernel>, ",
    "vertex": 'stage = #attr<gpu.stage>("vertex"), ',
    "fragment": 'stage = #attr<gpu.stage>("fragment"), ',
}
PARAMETERS = "%x: !memref<?,arith.f32,device>, %i: !arith.index, %c: !arith.bool"
LOAD = "%v = memref.load(%x, %i) : !arith.f32\n"
DOUBLE = LOAD + "%w = arith.add(%v, %v) : !arith.f32\nmemref.store(%w, %x, %i)\n"
ORIGIN = (
    "%o = arith.constant() properties(0:f64) : !arith.f32\n"
    "gpu.position(%o, %o, %o, %o)\ngpu.stage_output(%o) {location = 0:i64}\n"
)
BARRIER = 'gpu.barrier() {scope = #attr<gpu.scope>("block")}\n'
FENCE = 'gpu.fence() {ordering = #attr<gpu.ordering>("acq_rel"), scope = #attr<gpu.scope>("device")}\n'


def repeated(count: int, piece: Callable[[int], str]) -> str:
    return "".join(map(piece, range(count)))


def function(name: str, kind: str, parameters: str, body: str) -> str:
    header = f'func.func() {{{KINDS[kind]}sym_name = #attr<func.sym_name>("{name}")}}'
    return f"{header} {{\n^bb0{f'({parameters})' if parameters else ''}:\n{body}func.return()\n}}\n"


def module(items: str) -> str:
    return f"builtin.module() {{\n^bb0:\n{items}}}\n"


def kernel(body: str, parameters: str = PARAMETERS, before: str = "") -> str:
    return module(before + function("k", "kernel", parameters, body))


def kernels(count: int, body: str = DOUBLE) -> str:
    return module(repeated(count, lambda n: function(f"k{n}", "kernel", PARAMETERS, body)))


def scalars(count: int) -> str:
    return kernel("", ", ".join(f"%p{n}: !arith.i64" for n in range(count)))


def branch(body: str) -> str:
    return f"scf.if(%c) {{\n^bb0:\n{body}}}\n"


def loop(body: str = "", condition: str = "%c", test: str = "") -> str:
    return f"scf.while() {{\n^bb0:\n{test}scf.condition({condition})\n}} {{\n^bb0:\n{body}scf.yield()\n}}\n"


def nested(depth: int) -> str:
    return kernel("scf.if(%c) {\n^bb0:\n" * depth + DOUBLE + "}\n" * depth)


def array(floats: int, space: str, layout: str = "") -> str:
    allocate = f"%a = memref.{'alloc' if space == 'shared' else 'alloca'}() : !memref<{floats},arith.f32,{space}{layout}>\n"
    return kernel(f"{LOAD}{allocate}memref.store(%v, %a, %i)\n%r = memref.load(%a, %i) : !arith.f32\nmemref.store(%r, %x, %i)\n")


def calls(depth: int, times: int, innermost: str = DOUBLE) -> str:
    """Each helper calls the next `times` times."""

    def call(level: int) -> str:
        return f"func.call(%x, %i, %c) {{callee = @h{level}}}\n"

    def body(level: int) -> str:
        return call(level + 1) * times if level < depth else innermost

    helpers = repeated(depth + 1, lambda n: function(f"h{n}", "helper", PARAMETERS, body(n)))
    return kernel(call(0), before=helpers)


def chain(count: int, op: str, first: str = "%v") -> str:
    """Ops that each take the result of the one before, which `op` spells as `LAST`. The last result is %s."""
    names = [first, *(f"%s{n}" for n in range(count - 1)), "%s"]
    return repeated(count, lambda n: f"{names[n + 1]} = arith.{op.replace('LAST', names[n])} : !arith.f32\n")


def sines(count: int) -> str:
    return kernel(LOAD + chain(count, "sin(LAST)") + "memref.store(%s, %x, %i)\n")


def live_across_branches(values: int, branches: int) -> str:
    def load(n: int) -> str:
        place = f"%k{n} = arith.constant() properties({n}:i64) : !arith.index\n"
        return f"{place}%l{n} = memref.load(%x, %k{n}) : !arith.f32\n"

    stores = repeated(values, lambda n: f"memref.store(%l{n}, %x, %k{values - 1 - n})\n")
    return kernel(repeated(values, load) + branch(DOUBLE + BARRIER) * branches + stores)


def grid_barrier(shared_floats: int) -> str:
    """Every block reads %x, counts itself in %n and waits for all the others."""
    add = '{kind = #attr<memref.atomic_kind>("add")} : !arith.index\n'
    test = f"%seen = memref.atomic_rmw(%i, %n, %i) {add}"
    test += '%early = arith.cmp(%seen, %all) {predicate = #attr<arith.predicate>("lt")} : !arith.bool\n'
    body = (
        f"%a = memref.alloc() : !memref<{shared_floats},arith.f32,shared>\n{LOAD}memref.store(%v, %a, %i)\n"
        "%one = arith.constant() properties(1:i64) : !arith.index\n"
        '%all = gpu.grid_dim() {dim = #attr<gpu.dim>("x")} : !arith.index\n'
        f"{FENCE}%old = memref.atomic_rmw(%one, %n, %i) {add}{loop('', '%early', test)}{FENCE}"
    )
    return kernel(body, PARAMETERS + ", %n: !memref<?,arith.index,device>")


def every_other_element() -> str:
    place = '%t = gpu.global_idx() {dim = #attr<gpu.dim>("x")} : !arith.index\n%u = arith.add(%t, %t) : !arith.index\n'
    return kernel(place + DOUBLE.replace("%i", "%u"))


def subview(name: str, of: str, shape: str, stride: str, size: int) -> str:
    attributes = {"offset": "0", "shape": shape, "stride": stride}
    spelt = ", ".join(f'{key} = #attr<memref.{key}>("{value}")' for key, value in attributes.items())
    return f"{name} = memref.subview({of}) {{{spelt}}} : !memref<{size},arith.f32,device>\n"


def chosen_views(count: int) -> str:
    def choose(n: int) -> str:
        arms = f"{{\n^bb0:\nscf.yield(%m{n})\n}} {{\n^bb0:\nscf.yield(%s{n})\n}}"
        return subview(f"%s{n}", "%x", "2", str(n + 2), 2) + f"%m{n + 1} = scf.if(%c) : !memref<2,arith.f32,device> {arms}\n"

    return kernel(subview("%m0", "%x", "2", "1", 2) + repeated(count - 1, choose) + DOUBLE.replace("%x", f"%m{count - 1}"))


def stacked_views(count: int) -> str:
    views = repeated(count, lambda n: subview(f"%m{n}", f"%m{n - 1}" if n else "%x", "2,2", "1,2", 4))
    return kernel(views + DOUBLE.replace("%x", f"%m{count - 1}"))


def table(floats: int) -> tuple[str, str]:
    """A global, and the ops that read %v from it."""
    ty = f"!memref<{floats},arith.f32,constant>"
    attributes = f'sym_name = "g", type = [{ty}], alignment = 4:i64, constant = true, initial = "{"AAAA" * floats}"'
    read = f'%g = memref.get_global() {{sym_name = "g"}} : {ty}\n' + LOAD.replace("%x", "%g")
    return f"memref.global() {{{attributes}}}\n", read


def kernel_with_table(floats: int) -> str:
    declaration, read = table(floats)
    return kernel(read + "memref.store(%v, %x, %i)\n", before=declaration)


def fragment(body: str = "", colour: str = "%z", location: int = 0, before: str = "") -> str:
    constants = (
        "%z = gpu.stage_input() {location = 0:i64} : !arith.f32\n"
        "%i = arith.cast(%z) : !arith.index\n"
        "%c = arith.constant() properties(true) : !arith.bool\n"
    )
    output = f"gpu.stage_output({colour}) {{location = {location}:i64}}\n"
    return module(before + function("f", "fragment", "", constants + body + output))


def fragment_with_table(floats: int) -> str:
    declaration, read = table(floats)
    return fragment(read, "%v", before=declaration)


def uniform(binding: int, offset: int) -> str:
    return fragment(f"%u = gpu.uniform() {{group = 0:i64, binding = {binding}:i64, offset = {offset}:i64}} : !arith.f32\n", "%u")
