//! What is wrong with drawing by a pair of stages.

codes! {
    /// A fragment stage reads a location that its vertex stage does not write, or writes with another type or width.
    ///
    /// ```choir
    /// gpu.stage_output(%u, %v) {location = 0:i64}
    /// // and in the fragment stage:
    /// %u, %v = gpu.stage_input() {location = 1:i64} : !arith.f32, !arith.f32
    /// ```
    STAGE_MISMATCH "stage-mismatch" Warning;
}
