//! The files of the last few sessions appended to, kept open because finding and opening one costs as much as the rest
//! of an append.

use std::collections::VecDeque;

use super::file::IdleFile;
use crate::json::Text;
use crate::platform;

const MAX_OPEN: usize = 8;

#[derive(Default)]
pub struct Recent {
    /// The process that opened them. After a fork, a lock on one of these would not keep parent and child apart.
    process: u32,
    /// By session, the latest used first.
    files: VecDeque<(Text<'static>, IdleFile)>,
}

impl Recent {
    pub fn take(&mut self, id: &Text<'_>) -> Option<IdleFile> {
        let process = platform::process_id();
        if self.process != process {
            *self = Self { process, files: VecDeque::new() };
        }
        let place = self.files.iter().position(|(session, _)| session == id)?;
        self.files.remove(place).map(|(_, file)| file)
    }

    /// Closes them all. False if there were none.
    pub fn close_all(&mut self) -> bool {
        self.files.drain(..).len() > 0
    }

    pub fn keep(&mut self, id: &Text<'_>, file: IdleFile) {
        self.files.truncate(MAX_OPEN - 1);
        self.files.push_front((id.clone().into_owned(), file));
    }
}
