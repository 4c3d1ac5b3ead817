//! For the systems on which no process forks.

pub struct NoFork(());

impl NoFork {
    pub fn new() -> Self {
        Self(())
    }
}

pub fn forks() -> usize {
    0
}
