//! Reads a scene file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use choir_compiler::host::layout;
use rustc_hash::FxHashMap;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::field::{Field, Lines, Read, Table};
use super::{Blend, DepthTest, Draw, Placed, Scene, SceneProblem, Topology, Word};
use crate::shader::image::{Image, check_size};
use crate::shader::texture::{Address, Filter, Texture};

const ANY_LENGTH: std::ops::RangeInclusive<usize> = 0..=usize::MAX;
const TEXTURE_KEYS: usize = 1 << 24;

#[rustfmt::skip]
const DRAW_KEYS: &[&str] = &[
    "vertex", "fragment", "attributes", "indices", "vertices", "instances", "topology", "push", "uniforms", "textures",
    "depth", "blend",
];
const TOPOLOGIES: &[(&str, Topology)] = &[("list", Topology::List), ("strip", Topology::Strip)];
const FILTERS: &[(&str, Filter)] = &[("linear", Filter::Linear), ("nearest", Filter::Nearest)];
const ADDRESSES: &[(&str, Address)] = &[("repeat", Address::Repeat), ("clamp", Address::Clamp)];
const BLENDS: &[(&str, Blend)] = &[
    ("replace", Blend::Replace),
    ("premultiplied", Blend::Premultiplied),
    ("straight", Blend::Straight),
    ("additive", Blend::Additive),
];
const DEPTH_TESTS: &[(&str, DepthTest)] = &[
    ("less", DepthTest::Less),
    ("less_equal", DepthTest::LessEqual),
    ("equal", DepthTest::Equal),
    ("not_equal", DepthTest::NotEqual),
    ("greater", DepthTest::Greater),
    ("greater_equal", DepthTest::GreaterEqual),
    ("always", DepthTest::Always),
    ("never", DepthTest::Never),
];

impl Scene {
    /// Reads the contents of a scene file, and the textures that it names, which are found from `folder`.
    pub fn parse(contents: &[u8], folder: &Path) -> Result<Scene, SceneProblem> {
        let contents = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(contents);
        let text = String::from_utf8_lossy(contents).replace("\r\n", "\n").replace('\r', "\n");
        let lines = Lines::of(&text);
        if contents.starts_with(&[0xff, 0xfe]) || contents.starts_with(&[0xfe, 0xff]) {
            return Err(lines.place(0, "").problem("the scene is saved as UTF-16; save it as UTF-8"));
        }
        let table = DeTable::parse(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            lines.place(offset, lines.key_on_line(offset)).problem(error.message())
        })?;
        let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
        let scene = Field::root(&lines, &root).table("a scene", &["size", "clear", "draw"])?;
        let (size, clear) = (size(scene.required("size")?)?, scene.optional("clear", color)?);
        let draws = scene.optional("draw", |draws| draws.list("tables that start with `[[draw]]`", ANY_LENGTH))?;
        let mut loader = Loader { folder, loaded: FxHashMap::default() };
        let draws = draws.iter().flatten().map(|field| draw(field, &mut loader)).collect::<Read<_>>()?;
        let texture_files = loader.loaded.into_keys().map(|(path, ..)| path).collect();
        Ok(Scene { size, texture_files, clear: clear.unwrap_or([0, 0, 0, 255]), draws })
    }
}

fn size(field: &Field) -> Read<[u32; 2]> {
    let sides = field.list("a width and a height, as in `[256, 256]`", 2..=2)?;
    let size = [sides[0].count()?, sides[1].count()?];
    check_size(size).map_err(|reason| field.problem(reason))?;
    Ok(size)
}

fn color(field: &Field) -> Read<[u8; 4]> {
    let mut bytes = [0; 4];
    for (byte, channel) in bytes.iter_mut().zip(field.list("red, green, blue and alpha, each from 0 to 1", 4..=4)?) {
        *byte = (channel.number()? as f32 * 255.0).round() as u8;
    }
    Ok(bytes)
}

fn draw(field: &Field, loader: &mut Loader) -> Read<Draw> {
    let table = field.table("a table", DRAW_KEYS)?;
    let stage = |key| {
        let name = table.required(key)?;
        Ok(name.placed(name.text("the name of a stage, in quotes")?.trim_start_matches('@').to_owned()))
    };
    let indices = |field: &Field| {
        let indices = field.list("a list of vertex numbers", ANY_LENGTH)?;
        Ok(field.placed(indices.iter().map(Field::count).collect::<Read<_>>()?))
    };
    let uniforms = numbered(&table, "uniforms", ("binding", layout::UNIFORM_BINDINGS), |field| {
        words(field, layout::UNIFORM_WORDS)
    })?;
    let uniforms = uniforms.into_iter().map(|(binding, words)| (layout::uniform(binding as usize), words));
    let push = table.optional("push", |field| words(field, layout::PUSH_WORDS))?;
    Ok(Draw {
        place: field.place(),
        vertex: stage("vertex")?,
        fragment: stage("fragment")?,
        attributes: numbered(&table, "attributes", ("location", layout::LOCATIONS), rows)?,
        indices: table.optional("indices", indices)?,
        vertices: table.optional("vertices", Field::count)?,
        instances: table.optional("instances", Field::count)?.unwrap_or(1),
        topology: table.optional("topology", |field| field.choice(TOPOLOGIES))?.unwrap_or(Topology::List),
        blocks: uniforms.chain(push.map(|words| (0, words))).collect(),
        textures: numbered(&table, "textures", ("binding", TEXTURE_KEYS), |field| loader.texture(field))?,
        depth: table.optional("depth", |field| field.choice(DEPTH_TESTS))?,
        blend: table.optional("blend", |field| field.choice(BLENDS))?.unwrap_or(Blend::Replace),
    })
}

fn numbered<T>(
    table: &Table,
    key: &str,
    (noun, end): (&str, usize),
    mut read: impl FnMut(&Field) -> Read<T>,
) -> Read<BTreeMap<u32, T>> {
    let fields = table.optional(key, |field| field.numbered(noun, end))?;
    fields.iter().flatten().map(|(number, field)| Ok((*number, read(field)?))).collect()
}

fn rows(field: &Field) -> Read<Placed<Vec<[f64; 4]>>> {
    let mut width = None;
    let row = |row: &Field| {
        let what = width.map_or("a row of 1 to 4 numbers".to_owned(), |n| format!("a row of {n}, as the first is"));
        let components = row.list(&what, width.unwrap_or(1)..=width.unwrap_or(4))?;
        width = Some(components.len());
        let mut filled = [0.0, 0.0, 0.0, 1.0];
        for (slot, component) in filled.iter_mut().zip(components) {
            *slot = component.number()?;
        }
        Ok(filled)
    };
    Ok(field.placed(field.list("a list with a row for each vertex", ANY_LENGTH)?.iter().map(row).collect::<Read<_>>()?))
}

fn words(field: &Field, most: usize) -> Read<Placed<Vec<Word>>> {
    let word = |word: &Field| {
        let (number, is_float) = (word.number()?, word.is_float());
        let integer = || word.integer(i32::MIN.into()..=u32::MAX.into());
        Ok(Word { bits: if is_float { (number as f32).to_bits() } else { integer()? as u32 }, is_float })
    };
    let words = field.list(&format!("a list of up to {most} numbers"), 0..=most)?;
    Ok(field.placed(words.iter().map(word).collect::<Read<_>>()?))
}

/// Reads each texture once, however many draws use it.
struct Loader<'a> {
    folder: &'a Path,
    loaded: FxHashMap<(PathBuf, Filter, Address), Arc<Texture>>,
}

impl Loader<'_> {
    fn texture(&mut self, field: &Field) -> Read<Arc<Texture>> {
        let table = field.table("a table such as `{ file = \"wood.png\" }`", &["file", "filter", "address"])?;
        let file = table.required("file")?;
        let filter = table.optional("filter", |field| field.choice(FILTERS))?.unwrap_or(Filter::Linear);
        let address = table.optional("address", |field| field.choice(ADDRESSES))?.unwrap_or(Address::Repeat);
        let key = (self.folder.join(file.text("a path in quotes")?), filter, address);
        if let Some(texture) = self.loaded.get(&key) {
            return Ok(texture.clone());
        }
        let problem = |reason: String| file.problem(format!("cannot read {}: {reason}", key.0.display()));
        let opened = open(&key.0).map_err(|error| SceneProblem { unreadable: true, ..problem(error.to_string()) })?;
        let image = Image::from_png(BufReader::new(opened)).map_err(problem)?;
        Ok(self.loaded.entry(key).or_insert(Texture::new(&image, filter, address).into()).clone())
    }
}

/// Opening a pipe would wait for ever.
fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a file")) }
}
