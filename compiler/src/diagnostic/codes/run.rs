//! What only a run can find.

codes! {
    /// Two threads touch one element of a buffer, at least one of them writing, and nothing orders the two accesses.
    ///
    /// ```choir
    /// %half = arith.ushr(%thread, %one) : !arith.index
    /// memref.store(%value, %output, %half)
    /// ```
    ///
    /// Within a block, use a barrier. Between blocks, use atomics, or hand over through a fence and an atomic flag.
    BUFFER_RACE "buffer-race" Warning;
}
