//! Stand-ins for the fork guard and the fork counter of `unix/process.rs`, for Windows and WebAssembly, where no
//! process forks. They do nothing, so that callers need no `cfg`.

pub struct NoFork(());

impl NoFork {
    pub fn new() -> Self {
        Self(())
    }
}

pub fn forks() -> usize {
    0
}
