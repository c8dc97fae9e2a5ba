//! The buffers after a run, for an editor to show: an overview of each, a map of it, and a page of its values.

use std::sync::atomic::AtomicBool;

use choir_compiler::ir::eval;
use choir_runtime::kernel::{Buffer, Outcome};
use serde::Serialize;

use super::answer::{StepText, step_texts};
use super::outputs::error;
use super::{Job, Lines, Watcher};

const PAGE_ROWS: usize = 12;
const PAGE_COLUMNS: usize = 8;
/// A larger buffer has several values in each cell of its map.
const MAP_SIDE: usize = 128;
/// The shade of the greatest finite value.
const DARKEST: f64 = 100.0;

pub(crate) struct Results {
    pub(crate) job: Job,
    pub(super) run: Outcome,
}

/// What is wrong with a value. The later outweighs the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Mark {
    Mismatch,
    NotFinite,
}

/// Positions count scalars, so a vector has several.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overview {
    parameter: usize,
    name: String,
    scalar: &'static str,
    shape: Vec<u64>,
    is_changed: bool,
    not_finite: usize,
    /// `None` without an `--expect`.
    mismatches: Option<usize>,
    first_marked: Option<usize>,
    /// A good length for its rows.
    width: usize,
}

#[derive(Serialize)]
pub(crate) struct Page {
    /// The row and the column of the first cell.
    top: usize,
    left: usize,
    cells: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
pub(crate) struct Cell {
    /// As `--why` takes it.
    element: String,
    value: String,
    expected: Option<String>,
    mark: Option<Mark>,
}

#[derive(Serialize)]
pub(crate) struct Map {
    /// How many rows and columns of the buffer a cell covers.
    scale: [usize; 2],
    /// Of the finite values.
    range: Option<[String; 2]>,
    cells: Vec<Vec<Shade>>,
}

/// Of the values in a cell, the worst mark, or else the one that is furthest from zero, from 0 to 100 within the range.
#[derive(Serialize)]
#[serde(untagged)]
enum Shade {
    Level(u8),
    Marked(Mark),
}

/// One buffer as rows.
pub(crate) struct Table<'a> {
    job: &'a Job,
    parameter: usize,
    values: &'a Buffer,
    expected: Option<&'a Buffer>,
    width: usize,
}

impl Results {
    /// `width` is the length of a row, if not the usual.
    pub(crate) fn table(&self, parameter: usize, width: Option<usize>) -> Option<Table<'_>> {
        let job = &self.job;
        let values =
            job.request.parameters.get(parameter).and_then(|_| job.kernel.buffer(parameter, Some(&self.run)))?;
        let usual = || match job.shape(parameter) {
            (shape, lanes) if shape.len() > 1 => shape[shape.len() - 1] as usize * lanes,
            _ => values.count().isqrt().next_power_of_two().max(PAGE_COLUMNS),
        };
        let expected = job.expectations.iter().find_map(|each| each.of(parameter));
        Some(Table { job, parameter, values, expected, width: width.unwrap_or_else(usual).min(values.count()).max(1) })
    }

    pub(crate) fn overviews(&self) -> Vec<Overview> {
        let tables = (0..self.job.request.parameters.len()).filter_map(|parameter| self.table(parameter, None));
        tables.map(|table| table.overview()).collect()
    }

    /// How an element such as `%o[1,2]` got its value.
    pub(crate) fn why(
        &self,
        element: &str,
        depth: Option<usize>,
        lines: &Lines,
        cancel: &AtomicBool,
    ) -> Result<Vec<StepText>, String> {
        let (kernel, options) = (&self.job.kernel, self.job.options(Watcher { cancel: Some(cancel), progress: None }));
        let steps =
            kernel.why(&self.run, self.job.scalars_of(element)?, depth, &options).map_err(|it| it.to_string())?;
        if steps.is_empty() {
            return Err(format!("no thread wrote `{}`, so it is as the launch gave it", element.trim()));
        }
        Ok(step_texts(&steps, lines, |thread| kernel.launch().describe(thread)))
    }
}

impl Table<'_> {
    fn number(&self, at: usize) -> f64 {
        let (scalar, bits) = (self.values.scalar(), self.values.get(at));
        if scalar.is_float() { eval::to_f64(scalar, bits) } else { eval::to_int(scalar, bits) as f64 }
    }

    fn differs(&self, at: usize) -> bool {
        let off = |expected: &Buffer| {
            error(self.values.scalar(), [self.values.get(at), expected.get(at)], self.job.request.tolerances())
        };
        self.expected.and_then(off).is_some()
    }

    fn mark(&self, at: usize) -> Option<Mark> {
        if self.number(at).is_finite() { self.differs(at).then_some(Mark::Mismatch) } else { Some(Mark::NotFinite) }
    }

    fn text(&self, buffer: &Buffer, at: usize) -> String {
        eval::display(buffer.scalar(), buffer.get(at))
    }

    fn overview(&self) -> Overview {
        let (all, (mut shape, lanes)) = (0..self.values.count(), self.job.shape(self.parameter));
        shape.extend((lanes > 1).then_some(lanes as u64));
        Overview {
            parameter: self.parameter,
            name: self.job.request.parameters[self.parameter].name.to_string(),
            scalar: self.values.scalar().word(),
            shape,
            is_changed: self.job.kernel.buffer(self.parameter, None) != Some(self.values),
            not_finite: all.clone().filter(|&at| !self.number(at).is_finite()).count(),
            mismatches: self.expected.map(|_| all.clone().filter(|&at| self.differs(at)).count()),
            first_marked: all.clone().find(|&at| self.mark(at).is_some()),
            width: self.width,
        }
    }

    /// The page that holds a position.
    pub(crate) fn page(&self, at: usize) -> Page {
        let (count, width) = (self.values.count(), self.width);
        let at = at.min(count.saturating_sub(1));
        let (top, left) = (at / width / PAGE_ROWS * PAGE_ROWS, at % width / PAGE_COLUMNS * PAGE_COLUMNS);
        let cell = |at: usize| Cell {
            element: self.job.element(self.parameter, at),
            value: self.text(self.values, at),
            expected: self.expected.filter(|_| self.differs(at)).map(|expected| self.text(expected, at)),
            mark: self.mark(at),
        };
        let row =
            |row: usize| (row * width + left..count.min((row + 1) * width)).take(PAGE_COLUMNS).map(cell).collect();
        Page { top, left, cells: (top..count.div_ceil(width)).take(PAGE_ROWS).map(row).collect() }
    }

    pub(crate) fn map(&self) -> Map {
        let (count, width) = (self.values.count(), self.width);
        let scale = [count.div_ceil(width), width].map(|extent| extent.div_ceil(MAP_SIDE).max(1));
        let finite = || (0..count).filter(|&at| self.number(at).is_finite());
        let by_value = |a: &usize, b: &usize| self.number(*a).total_cmp(&self.number(*b));
        let ends = finite().min_by(by_value).zip(finite().max_by(by_value));
        let (least, most) = ends.map_or((0.0, 0.0), |(least, most)| (self.number(least), self.number(most)));
        let shade = |top: usize, left: usize| {
            let rows = (top..top + scale[0]).map(|row| row * width);
            let covered = rows.flat_map(|start| start + left..count.min(start + width.min(left + scale[1])));
            let boldest = covered.clone().map(|at| self.number(at)).max_by(|a, b| a.abs().total_cmp(&b.abs()))?;
            let level = Shade::Level((DARKEST * (boldest - least) / (most - least)) as u8);
            Some(covered.filter_map(|at| self.mark(at)).max().map_or(level, Shade::Marked))
        };
        let row = |top| (0..width).step_by(scale[1]).filter_map(|left| shade(top, left)).collect();
        let range = ends.map(|(least, most)| [least, most].map(|at| self.text(self.values, at)));
        Map { scale, range, cells: (0..count.div_ceil(width)).step_by(scale[0]).map(row).collect() }
    }
}
