//! Positions in a file's text. Offsets are in bytes, and lines count from 0 unless said otherwise.

use std::ops::Range;

use choir_syntax::{TextRange, lines};
use salsa::Database;

use super::Analysis;
use super::check::chunk_positions;
use super::inputs::{Chunk, WHOLE};
use crate::ir::{ItemId, Span};

#[salsa::tracked(returns(deref))]
fn line_starts(db: &dyn Database, chunk: Chunk) -> Vec<u32> {
    [0].into_iter().chain(lines::starts(chunk.text(db)).map(|start| start as u32)).collect()
}

impl Analysis {
    /// The file's name without folders.
    pub fn name(&self) -> &str {
        self.file.name(&self.db)
    }

    /// A copy of the whole text.
    pub fn text(&self) -> String {
        self.slice(0..self.text_len())
    }

    pub fn text_len(&self) -> usize {
        self.file.starts(&self.db).last().map_or(0, |end| end.offset as usize)
    }

    pub fn slice(&self, range: Range<usize>) -> String {
        let (chunks, starts) = (self.file.chunks(&self.db), self.file.starts(&self.db));
        let part = |n: usize| {
            let (text, start) = (chunks[n].text(&self.db), starts[n].offset as usize);
            &text[range.start.saturating_sub(start)..text.len().min(range.end - start)]
        };
        (self.chunk_at(range.start)..=self.chunk_at(range.end)).map(part).collect()
    }

    pub fn line_count(&self) -> u32 {
        self.file.starts(&self.db).last().map_or(0, |end| end.line) + 1
    }

    /// A line's offset, and its text without the line end. A byte order mark is no part of the first line.
    pub fn line(&self, line: u32) -> Option<(usize, &str)> {
        let (chunks, starts) = (self.file.chunks(&self.db), self.file.starts(&self.db));
        let position = starts[..chunks.len()].partition_point(|start| start.line <= line) - 1;
        let (text, offsets) = (chunks[position].text(&self.db), line_starts(&self.db, chunks[position]));
        let index = (line - starts[position].line) as usize;
        let end = offsets.get(index + 1).map_or(text.len(), |&next| next as usize);
        let whole = &text[*offsets.get(index)? as usize..end];
        let content = if line == 0 { whole.strip_prefix('\u{feff}').unwrap_or(whole) } else { whole };
        Some((starts[position].offset as usize + end - content.len(), content.trim_end_matches(['\n', '\r'])))
    }

    /// The line of an offset, and the part of that line before it.
    pub fn line_and_prefix(&self, offset: usize) -> (u32, &str) {
        let position = self.chunk_at(offset);
        let (chunk, start) = (self.file.chunks(&self.db)[position], self.file.starts(&self.db)[position]);
        let index =
            line_starts(&self.db, chunk).partition_point(|&line| line as usize <= offset - start.offset as usize) - 1;
        let line = start.line + index as u32;
        let (line_start, text) = self.line(line).unwrap_or_default();
        (line, &text[..text.floor_char_boundary(offset.saturating_sub(line_start))])
    }

    /// The line and column of a span's start, both from 1, the column in characters.
    pub fn position(&self, span: Span) -> (u32, u32) {
        let (line, prefix) = self.line_and_prefix(self.range(span).start().into());
        (line + 1, prefix.chars().count() as u32 + 1)
    }

    /// The line alone, which takes no pass over a long one.
    #[doc(hidden)]
    pub fn line_number(&self, span: Span) -> u32 {
        self.line_and_prefix(self.range(span).start().into()).0 + 1
    }

    /// The lines and columns of many spans, mostly of one function in a row. The column is in bytes, which unlike
    /// characters takes no pass over a long line.
    pub(super) fn byte_positions(&self) -> impl FnMut(Span) -> (u32, u32) {
        let (chunks, starts) = (self.file.chunks(&self.db), self.file.starts(&self.db));
        let (mut item, mut item_offset, mut chunk, mut lines) = (WHOLE, 0, 0, line_starts(&self.db, chunks[0]));
        move |span| {
            if span.item != item {
                (item, item_offset) = (span.item, self.item_offset(span.item) as u32);
            }
            let offset = item_offset + u32::from(span.range.start());
            if !(starts[chunk].offset..starts[chunk + 1].offset).contains(&offset) {
                chunk = self.chunk_at(offset as usize);
                lines = line_starts(&self.db, chunks[chunk]);
            }
            let within = offset - starts[chunk].offset;
            match lines.partition_point(|&line| line <= within) {
                // This line may start with a byte order mark.
                1 => (starts[chunk].line + 1, self.line_and_prefix(offset as usize).1.len() as u32 + 1),
                count => (starts[chunk].line + count as u32, within - lines[count - 1] + 1),
            }
        }
    }

    /// Where a span of this revision lies in the file.
    pub fn range(&self, span: Span) -> TextRange {
        span.range + choir_syntax::TextSize::new(self.item_offset(span.item) as u32)
    }

    /// The same place, counted from the start of the file, so that it can be moved along with later edits.
    #[doc(hidden)]
    pub fn in_file(&self, span: Span) -> Span {
        Span { item: WHOLE, range: self.range(span) }
    }

    pub(super) fn item_offset(&self, item: ItemId) -> usize {
        match chunk_positions(&self.db, self.file).get(&item) {
            Some(&position) if item != WHOLE => self.file.starts(&self.db)[position as usize].offset as usize,
            _ => 0,
        }
    }

    /// The position of the chunk that holds an offset; the last one for the end of the text.
    pub(super) fn chunk_at(&self, offset: usize) -> usize {
        let starts = self.file.starts(&self.db);
        starts[..starts.len() - 1].partition_point(|start| start.offset as usize <= offset) - 1
    }
}
