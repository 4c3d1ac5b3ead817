//! Entry points for replay.
