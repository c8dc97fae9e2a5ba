//! The vertices of a draw, and which of them make each triangle.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use choir_compiler::diagnostic::Diagnostic;
use choir_compiler::host::layout;
use rayon::prelude::*;

use crate::shader::native::{BlockCode, Caller, Context};
use crate::shader::scene::Topology;

const VERTICES_IN_A_TASK: usize = 1024;

pub(in crate::shader) struct Geometry {
    pub(in crate::shader) vertices: Vertices,
    /// How many vertices an instance has.
    pub(in crate::shader) count: usize,
    /// The words of a shaded vertex.
    pub(in crate::shader) stride: usize,
    /// For each index, the position of its vertex. `None` to take the vertices in order.
    pub(in crate::shader) order: Option<Vec<u32>>,
    pub(in crate::shader) topology: Topology,
    pub(in crate::shader) instances: usize,
}

pub(in crate::shader) enum Vertices {
    /// Already shaded.
    Given(Vec<u32>),
    Staged(VertexStage),
}

pub(in crate::shader) struct VertexStage {
    pub(in crate::shader) code: Arc<BlockCode>,
    /// In an indexed draw, the distinct indices, so that no other vertex runs.
    pub(in crate::shader) used: Option<Vec<u32>>,
    /// For each location that the stage reads, its rows and then the row that stands for all later ones.
    pub(in crate::shader) attributes: Vec<(u32, Vec<[u32; 4]>)>,
    /// The output words that make a shaded vertex.
    pub(in crate::shader) kept: Vec<usize>,
}

impl Geometry {
    /// In one instance.
    pub(in crate::shader) fn triangles(&self) -> usize {
        let corners = self.order.as_ref().map_or(self.count, Vec::len);
        if self.topology == Topology::List { corners / 3 } else { corners.saturating_sub(2) }
    }

    /// The vertices of triangle `n`, counting on through the instances that `shaded` holds.
    pub(super) fn corners<'a>(&self, shaded: &'a [u32], n: usize) -> [&'a [u32]; 3] {
        let (instance, n) = (n / self.triangles(), n % self.triangles());
        let corners = match self.topology {
            Topology::List => [3 * n, 3 * n + 1, 3 * n + 2],
            Topology::Strip => [n, n + 1 + n % 2, n + 2 - n % 2],
        };
        corners.map(|corner| {
            let vertex = self.order.as_ref().map_or(corner, |order| order[corner] as usize);
            &shaded[(instance * self.count + vertex) * self.stride..][..self.stride]
        })
    }

    pub(super) fn shade(
        &self,
        instances: Range<usize>,
        context: &Context,
        stop: &AtomicBool,
    ) -> Result<Vec<u32>, Box<Diagnostic>> {
        let stage = match &self.vertices {
            Vertices::Given(words) => return Ok(words.clone()),
            Vertices::Staged(stage) => stage,
        };
        let mut shaded = vec![0; instances.len() * self.count * self.stride];
        let tasks = shaded.par_chunks_mut(VERTICES_IN_A_TASK * self.stride).enumerate();
        let failure = tasks.find_map_first(|(task, shaded)| {
            let first = instances.start * self.count + task * VERTICES_IN_A_TASK;
            let wanted = !stop.load(Ordering::Relaxed);
            wanted.then(|| self.shade_run(stage, first, shaded, Caller::new(context, stop)).err())?
        });
        failure.map_or(Ok(shaded), Err)
    }

    fn shade_run(
        &self,
        stage: &VertexStage,
        first: usize,
        shaded: &mut [u32],
        mut caller: Caller,
    ) -> Result<(), Box<Diagnostic>> {
        let (mut inputs, mut outputs) = ([[0; 4]; layout::BLOCK_WORDS], [[0; 4]; layout::BLOCK_WORDS]);
        for (group, shaded) in shaded.chunks_mut(4 * self.stride).enumerate() {
            let last = shaded.len() / self.stride - 1;
            // Spare lanes repeat the last vertex, so they cannot fault on their own.
            let numbers = [0, 1, 2, 3].map(|lane| first + 4 * group + last.min(lane));
            let vertices =
                numbers.map(|n| stage.used.as_ref().map_or((n % self.count) as u32, |used| used[n % self.count]));
            let instances = numbers.map(|n| (n / self.count) as u32);
            (inputs[layout::VERTEX_INDEX], inputs[layout::INSTANCE_INDEX]) = (vertices, instances);
            for (location, rows) in &stage.attributes {
                let rows = vertices.map(|vertex| rows[(rows.len() - 1).min(vertex as usize)]);
                (0..4)
                    .for_each(|component| inputs[4 * *location as usize + component] = rows.map(|row| row[component]));
            }
            let describe = |lane: usize| format!("vertex {} of instance {}", vertices[lane], instances[lane]);
            stage.code.run(&mut caller, (&inputs, &mut outputs), describe)?;
            for (lane, vertex) in shaded.chunks_mut(self.stride).enumerate() {
                vertex.iter_mut().zip(&stage.kept).for_each(|(slot, &word)| *slot = outputs[word][lane]);
            }
        }
        Ok(())
    }
}
