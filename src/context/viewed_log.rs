//! A log together with what stands above it: the list of formats, and the places at which its views stopped.

use std::ops::Deref;
use std::path::Path;

use crate::error::Result;
use crate::format;
use crate::log::{Events, Growth, OpenLog};
use crate::view::Cursors;

/// The log is lent only for reading, so that no change to it can pass the cursors by.
pub struct ViewedLog {
    log: OpenLog,
    cursors: Cursors,
}

impl ViewedLog {
    pub fn new(log: OpenLog) -> Self {
        Self { log, cursors: Cursors::default() }
    }

    pub fn open(path: Option<&Path>, format: Option<&str>, max_bytes: usize) -> Result<Self> {
        OpenLog::open(path, format.map(format::named).transpose()?, format::ALL, max_bytes).map(Self::new)
    }

    pub fn append(&mut self, bytes: &[u8], max_bytes: usize) -> Result<Growth> {
        self.log.append(bytes, max_bytes).inspect(|growth| self.cursors.keep(growth.kept))
    }

    pub fn refresh(&mut self, max_bytes: usize) -> Result<Growth> {
        self.log.refresh(format::ALL, max_bytes).inspect(|growth| self.cursors.keep(growth.kept))
    }

    pub fn events_and_cursors(&mut self) -> (Events<'_, '_>, &mut Cursors) {
        (self.log.events(), &mut self.cursors)
    }
}

impl Deref for ViewedLog {
    type Target = OpenLog;

    fn deref(&self) -> &OpenLog {
        &self.log
    }
}
