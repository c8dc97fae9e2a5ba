//! Random statements in which the threads of a warp or block take part together.

use choir_compiler::ir::{Scalar, ShuffleMode, WarpOp};

use super::writer::{Value, Writer, attribute};

impl Writer<'_> {
    pub(super) fn collective(&mut self) {
        let features = self.features;
        match self.rng.u32(..12) {
            0 | 1 if features.warp_ops => self.shuffle(),
            2..5 if features.warp_ops => self.fold(),
            5 if features.warp_ops => self.vote(),
            6..9 if features.shared_memory => self.exchange(),
            9 if features.shared_memory && features.atomics => self.shared_bins(),
            10 if features.shared_memory && features.tensor_cores => self.async_copy(),
            11 if features.tensor_cores => self.mma(),
            _ => {
                let name = self.choose(&["thread_idx", "block_idx", "block_dim", "grid_dim", "global_idx"]);
                let (dim, id) = (self.choose(&["x", "y", "z"]), self.choose(&["gpu.lane_id", "gpu.warp_id"]));
                self.launch_index(name, dim);
                if features.warp_ops {
                    self.varying(id, &[], "", Scalar::Index.into());
                }
            }
        }
    }

    fn all_lanes(&mut self) -> Value {
        self.constant(Scalar::I32.into(), u64::MAX)
    }

    fn barrier(&mut self, scope: &str) {
        self.effect("gpu.barrier", &[], &attribute("scope", "gpu.scope", scope));
    }

    fn shuffle(&mut self) {
        let (ty, mode, mask) = (self.any_type(), self.choose(ShuffleMode::WORDS), self.all_lanes());
        let lane_type = self.choose(&[Scalar::I32, Scalar::U32, Scalar::Index]).into();
        let lane = if self.one_in(4) { self.operand(lane_type) } else { self.masked(lane_type, 31) };
        let (source, mode) = (self.operand(ty), attribute("mode", "gpu.shuffle_mode", mode));
        self.varying("gpu.shfl_sync", &[&mask.name, &source.name, &lane.name], &mode, ty);
    }

    fn fold(&mut self) {
        let (ty, mask) = (self.scalar_type(), self.all_lanes());
        let op = self.choose(match ty {
            Scalar::Bool => &WarpOp::WORDS[3..],
            _ if ty.is_float() => &WarpOp::WORDS[..3],
            _ => WarpOp::WORDS,
        });
        let any = if ty.is_float() && op == "add" { self.small_whole(ty) } else { self.operand(ty.into()) };
        let value = self.without_nan(any);
        let mut attributes = attribute("op", "gpu.warp_op", op);
        let name = self.choose(&["gpu.warp_reduce", "gpu.warp_scan"]);
        if name == "gpu.warp_scan" {
            attributes = attributes.replacen('{', &format!("{{inclusive = {}, ", self.rng.bool()), 1);
        }
        let result = self.varying(name, &[&mask.name, &value.name], &attributes, ty.into());
        self.without_negative_zero(result);
    }

    fn vote(&mut self) {
        let (mask, predicate) = (self.all_lanes(), self.condition());
        let votes = [("gpu.all_sync", Scalar::Bool), ("gpu.any_sync", Scalar::Bool), ("gpu.ballot_sync", Scalar::I32)];
        let (name, ty) = self.choose(&votes);
        self.varying(name, &[&mask.name, &predicate.name], "", ty.into());
    }

    /// Each thread writes an element, and reads that of another in its warp or block.
    fn exchange(&mut self) {
        let ty = self.scalar_type();
        let Some(memory) = self.shared_array(ty, 1) else { return };
        let own = memory.start.clone().expect("the thread's window");
        let in_warp = self.features.warp_ops && self.one_in(3);
        let (scope, reach) = if in_warp { ("warp", 32) } else { ("block", self.block_threads) };
        let value = self.operand(ty.into());
        self.store(&value, &memory, &own);
        self.barrier(scope);
        let distance = self.masked(own.ty, reach - 1);
        let other = self.binary("xor", &own, &distance);
        self.load(&memory, &other, ty.into());
        self.barrier(scope);
    }

    fn shared_bins(&mut self) {
        let (ty, kind) = self.commutative_atomic();
        let Some(memory) = self.shared_array(ty, 1) else { return };
        let own = memory.start.clone().expect("the thread's window");
        let start = if ty.is_float() { self.small_whole(ty) } else { self.operand(ty.into()) };
        self.store(&start, &memory, &own);
        self.barrier("block");
        self.update_bins(Some((memory.clone().window(None, 8), kind)));
        self.barrier("block");
        self.load(&memory, &own, ty.into());
    }

    fn async_copy(&mut self) {
        let Some(source) = self.input().filter(|source| source.element.bytes() >= 4) else { return };
        let bytes = self.choose(&[4, 8, 16]).max(source.element.bytes());
        let count = u64::from(bytes / source.element.bytes());
        let Some(memory) = self.shared_array(source.element, count) else { return };
        let (to, from) = (memory.start.clone().expect("the thread's window"), self.index_in(&source, count));
        let operands = [&memory.name, &to.name, &source.name, &from.name].map(String::as_str);
        self.effect("gpu.cp_async_shared", &operands, &format!(" {{bytes = {bytes}:i64}}"));
        self.effect("gpu.cp_async_commit", &[], "");
        self.effect("gpu.cp_async_wait", &[], " {groups = 0:i64}");
        let index = self.index_in(&memory, 1);
        self.load(&memory, &index, source.element.into());
    }

    fn mma(&mut self) {
        let pool: Vec<_> = (0..3).map(|_| self.small_whole(Scalar::F32).name).collect();
        let operands: Vec<_> = (0..10).map(|_| pool[self.rng.usize(..3)].as_str()).collect();
        let results: Vec<_> = (0..4).map(|_| self.define(Scalar::F32.into(), false)).collect();
        self.header("gpu.mma_sync", &operands, &attribute("shape", "gpu.mma_shape", "16x8x8"), &results, "");
    }
}
