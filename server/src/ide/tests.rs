//! Editor features on marked-up fixtures.
