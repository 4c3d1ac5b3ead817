//! Swapping whenever the library's file changes.

use std::path::{self, Path};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::{Plugin, Reason, Result, Swap};

/// How long a file has to stay unchanged before it counts as finished.
const SETTLE: Duration = Duration::from_millis(250);

enum Signal {
    Changed,
    Stop,
}

/// Watches a library's file. Dropping it stops that, and waits for a swap that is under way.
#[derive(Debug)]
#[must_use = "dropping a watcher stops it"]
pub struct Watcher {
    _files: RecommendedWatcher,
    signals: Sender<Signal>,
    thread: Option<JoinHandle<()>>,
}

impl Plugin {
    /// Swaps whenever the file at `path` has changed and then stayed unchanged for a quarter of a second. `report` is
    /// called with each swap or refusal, on the watcher's own thread. The file's folder has to stay in place.
    ///
    /// # Safety
    /// As for [`load`](Self::load), for whatever is written to `path` from now on.
    pub unsafe fn watch(
        &self,
        path: impl AsRef<Path>,
        mut report: impl FnMut(Result<Swap>) + Send + 'static,
    ) -> Result<Watcher> {
        let failed = |error: &dyn std::error::Error| {
            Reason::Io.because(format_args!("it cannot be watched: {error}")).refusing(path.as_ref())
        };
        let file = path::absolute(&path).map_err(|error| failed(&error))?;
        let (name, (signals, changes)) = (file.file_name().map(ToOwned::to_owned), mpsc::channel());

        // Builds replace the file, so it is the folder that has to be watched.
        let sender = signals.clone();
        let on_event = move |event: notify::Result<Event>| {
            let is_ours = |event: &Event| event.paths.iter().any(|path| path.file_name() == name.as_deref());
            if event.is_ok_and(|event| (event.kind.is_create() || event.kind.is_modify()) && is_ours(&event)) {
                let _ = sender.send(Signal::Changed);
            }
        };
        let mut files = notify::recommended_watcher(on_event).map_err(|error| failed(&error))?;
        files.watch(file.parent().unwrap_or(&file), RecursiveMode::NonRecursive).map_err(|error| failed(&error))?;

        let plugin = self.clone();
        let thread = thread::Builder::new().name("sidelog-watcher".into()).spawn(move || {
            while changed_and_settled(&changes) {
                // SAFETY: as the caller says.
                report(unsafe { plugin.swap(&file) });
            }
        });
        Ok(Watcher { _files: files, signals, thread: Some(thread.map_err(|error| failed(&error))?) })
    }
}

/// Waits for a change, and then for `SETTLE` without another. False once the watcher has stopped.
fn changed_and_settled(changes: &Receiver<Signal>) -> bool {
    let mut signal = changes.recv().map_err(RecvTimeoutError::from);
    while let Ok(Signal::Changed) = signal {
        signal = changes.recv_timeout(SETTLE);
    }
    matches!(signal, Err(RecvTimeoutError::Timeout))
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.signals.send(Signal::Stop);
        // `report` itself may be what drops the watcher.
        if let Some(thread) = self.thread.take().filter(|thread| thread.thread().id() != thread::current().id()) {
            let _ = thread.join();
        }
    }
}
