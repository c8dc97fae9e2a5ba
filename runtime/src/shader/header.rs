//! The C header that goes with an object file.

use std::fmt::Write;

use choir_compiler::host::{Stage, layout};
use rustc_hash::FxHashSet;

const CONSTANTS: &[(&str, usize, &str)] = &[
    ("BLOCK_WORDS", layout::BLOCK_WORDS, "the length of an input or output block"),
    ("SMOOTH", 0, "+ 4 * location + component: attributes, f32 varyings, colours"),
    ("FLAT", layout::FLAT, "+ 4 * location + component: integer varyings"),
    ("VERTEX_INDEX", layout::VERTEX_INDEX, "vertex input"),
    ("INSTANCE_INDEX", layout::INSTANCE_INDEX, "vertex input"),
    ("FRAG_COORD", layout::FRAG_COORD, "fragment input: x, y, depth, 1/w"),
    ("FRONT_FACING", layout::FRONT_FACING, "fragment input: not zero for true"),
    ("POSITION", layout::POSITION, "vertex output: clip x, y, z, w"),
    ("SAMPLE", layout::SAMPLE, "four output words that the sampler uses"),
    ("SMOOTH_MASK", layout::SMOOTH_MASK, "vertex output: 64 bits, one for each smooth word"),
    ("FLAT_MASK", layout::FLAT_MASK, "vertex output: 64 bits, one for each flat word"),
    ("CONTEXT_WORDS", layout::CONTEXT_WORDS, "the length of the context; zero what is not used"),
    ("PUSH_WORDS", layout::PUSH_WORDS, "the push constants, from word 0"),
    ("UNIFORMS", layout::uniform(0), "+ CHOIR_UNIFORM_WORDS * binding"),
    ("UNIFORM_WORDS", layout::UNIFORM_WORDS, "the room for one uniform binding"),
];

const OPENING: &str = "\
/* Shader stages compiled by choir. Link with the object file and libm.
 * Blocks and the context are arrays of 32-bit words; an integer is stored as its bits. */
#pragma once
#include <stdint.h>

#ifndef CHOIR_BLOCK_WORDS
#define CHOIR_QUOTE_(text) #text
#define CHOIR_QUOTE(text) CHOIR_QUOTE_(text)
#define CHOIR_SYMBOL(name) __asm__(CHOIR_QUOTE(__USER_LABEL_PREFIX__) name)
";

const SAMPLER: &str = "
/* You supply this. It finds u, v and the level of detail at outputs[CHOIR_SAMPLE], and
 * puts red, green, blue and alpha in their place. `key` is group << 16 | binding. */
void tiny_gpu_sample(const float *context, int32_t key, float *outputs);
";

const QUAD_NOTE: &str = " * `quad` is four input blocks; pixel (x, y) is lane 2 * (y & 1) + (x & 1).\n";

/// The lower-case words that C or C++ keeps for itself, apart from those that end in `_t`.
const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await \
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete \
    do double dynamic_cast else enum explicit export extern false float for friend goto if inline int linux long main \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch \
    template this thread_local throw true try typedef typeid typename typeof union unix unsigned using virtual void \
    volatile while xor xor_eq";

/// The stages' names have been accepted as symbols.
pub(super) fn write(stages: &[Stage]) -> String {
    let mut text = OPENING.to_owned();
    for (name, value, note) in CONSTANTS {
        let _ = writeln!(text, "#define CHOIR_{name:<14} {value:>4} /* {note} */");
    }
    text += "#endif\n\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
    if stages.iter().any(|stage| stage.interface.samples) {
        text += SAMPLER;
    }
    let mut taken: FxHashSet<_> = stages.iter().map(symbol).collect();
    for stage in stages {
        let (symbol, interface) = (symbol(stage), &stage.interface);
        let _ = writeln!(text, "\n/* A {}.", stage.function.kind);
        for (direction, slots) in [("input ", &interface.inputs), ("output", &interface.outputs)] {
            text.extend(slots.iter().map(|(location, slot)| format!(" *   {direction} {location}: {slot}\n")));
        }
        text.extend(stage.texture_keys().map(|key| format!(" *   texture key {key}\n")));
        let (note, inputs) =
            if interface.takes_derivatives { (QUAD_NOTE, "quad, uint64_t lane") } else { ("", "inputs") };
        let name = c_name(&symbol, &mut taken);
        let label = if name == symbol { String::new() } else { format!("\n    CHOIR_SYMBOL(\"{symbol}\")") };
        let _ = writeln!(
            text,
            "{note} */\nvoid {name}(const float *{inputs}, float *outputs, const float *context){label};"
        );
    }
    text + "\n#ifdef __cplusplus\n}\n#endif\n"
}

fn symbol(stage: &Stage) -> String {
    stage.function.name.clone() + if stage.interface.takes_derivatives { layout::QUAD_SUFFIX } else { "" }
}

/// The symbol itself if C can spell it, else a name like it that is not `taken`.
fn c_name(symbol: &str, taken: &mut FxHashSet<String>) -> String {
    let may_be_macro = symbol.starts_with('_') || !symbol.contains(|c: char| c.is_ascii_lowercase());
    let is_reserved = may_be_macro || symbol.ends_with("_t") || KEYWORDS.split(' ').any(|word| word == symbol);
    if !is_reserved && !symbol.contains('.') {
        return symbol.to_owned();
    }
    let mut name = symbol.replace('.', "_") + if is_reserved { "_stage" } else { "" };
    while !taken.insert(name.clone()) {
        name.push('_');
    }
    name
}
