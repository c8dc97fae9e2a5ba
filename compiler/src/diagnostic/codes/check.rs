codes! {
    /// x
    REFUSED "refused" Error;
}
