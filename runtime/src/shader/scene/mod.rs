//! What to draw, as a scene file says it.

mod field;
mod read;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

pub(super) use field::advice;

use super::texture::Textures;

#[derive(Clone, Debug)]
pub struct Scene {
    /// Width and height in pixels.
    pub size: [u32; 2],
    /// The images that were read for it.
    pub texture_files: Vec<PathBuf>,
    pub(super) clear: [u8; 4],
    pub(super) draws: Vec<Draw>,
}

impl Scene {
    /// The stages that the draws name, with repeats.
    pub fn stage_names(&self) -> impl Iterator<Item = &str> {
        self.draws.iter().flat_map(|draw| [draw.vertex.value.as_str(), draw.fragment.value.as_str()])
    }
}

#[derive(Clone, Debug)]
pub(super) struct Draw {
    pub(super) place: Place,
    pub(super) vertex: Placed<String>,
    pub(super) fragment: Placed<String>,
    /// By location, one row a vertex, filled up from (0, 0, 0, 1). The stage decides whether they are integers.
    pub(super) attributes: BTreeMap<u32, Placed<Vec<[f64; 4]>>>,
    pub(super) indices: Option<Placed<Vec<u32>>>,
    /// How many vertices there are without indices.
    pub(super) vertices: Option<u32>,
    pub(super) instances: u32,
    pub(super) topology: Topology,
    /// The push constants and uniforms, by their first word in the context.
    pub(super) blocks: BTreeMap<usize, Placed<Vec<Word>>>,
    pub(super) textures: Textures,
    pub(super) depth: Option<DepthTest>,
    pub(super) blend: Blend,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Word {
    pub(super) bits: u32,
    pub(super) is_float: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topology {
    List,
    Strip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum DepthTest {
    Never,
    Less,
    Equal,
    LessEqual,
    Greater,
    NotEqual,
    GreaterEqual,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Blend {
    Replace,
    Premultiplied,
    Straight,
    Additive,
}

/// Where a scene gives a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    /// Such as `draw.attributes.0`; empty for the scene as a whole.
    key: String,
}

impl Place {
    pub(super) fn problem(&self, message: impl Into<String>) -> SceneProblem {
        SceneProblem { place: self.clone(), message: message.into(), unreadable: false }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Placed<T> {
    pub(super) value: T,
    pub(super) place: Place,
}

/// An error or a warning about a scene. It displays as its key and message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SceneProblem {
    pub place: Place,
    pub message: String,
    /// Whether the cause is a file that cannot be opened.
    pub unreadable: bool,
}

impl fmt::Display for SceneProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.place.key.is_empty() {
            write!(f, "`{}`: ", self.place.key)?;
        }
        f.write_str(&self.message)
    }
}
