//! `Plugin`: the build that is serving, behind a lock that calls share and a swap takes for itself. Handles hold only
//! an id and the `Plugin`, so they outlive any one build.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem};

use parking_lot::{RwLock, RwLockWriteGuard};
use sidelog_abi::Api;

use crate::handover::{OpenHandles, hand_over};
use crate::instance::Instance;
use crate::subscribers::{self, Subscribers};
use crate::{Capabilities, Options, Reason, Reply, Result};

/// A loaded plugin. Clones share it, and it is unloaded when the last clone and the last handle have dropped.
#[derive(Clone)]
pub struct Plugin(Arc<Shared>);

struct Shared {
    /// A call holds the read lock, and a swap the write lock.
    current: RwLock<Instance>,
    subscribers: Arc<Subscribers>,
    handles: OpenHandles,
    options: Options,
}

/// A swap that has taken effect.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Swap {
    /// The release that was serving.
    pub from: String,
    /// The release that is serving now.
    pub to: String,
    /// How long calls were held up. It grows with the size of the state.
    pub pause: Duration,
}

impl Plugin {
    /// Loads the library at `path`, with the default [`Options`].
    ///
    /// # Safety
    /// This runs the file's code. The checks catch accidents, not malice: the path must be one that you trust.
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: as the caller says.
        unsafe { Self::load_with(path, Options::default()) }
    }

    /// Loads the library at `path`.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn load_with(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        let (path, subscribers) = (path.as_ref(), Arc::default());
        // SAFETY: as the caller says.
        let instance = unsafe { Instance::load(path, &options, &subscribers) }.map_err(|error| error.refusing(path))?;
        Ok(Self::serving(instance, subscribers, options))
    }

    /// Starts with a build that is linked into the host. It can still be swapped for one in a file.
    ///
    /// # Safety
    /// `api` is `sidelog::API`.
    pub unsafe fn linked(api: &'static Api, options: Options) -> Result<Self> {
        let subscribers = Arc::default();
        // SAFETY: as the caller says.
        let instance = unsafe { Instance::linked(*api, &options, &subscribers) }?;
        Ok(Self::serving(instance, subscribers, options))
    }

    /// Replaces the running build with the one at `path`. Every handle and subscription carries on. After an error,
    /// whose [`Reason`] names what was wrong with the new build, the old one is still serving.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn swap(&self, path: impl AsRef<Path>) -> Result<Swap> {
        let path = path.as_ref();
        // SAFETY: as the caller says.
        let next = unsafe { Instance::load(path, &self.0.options, &self.0.subscribers) };
        next.and_then(|next| self.switch_to(next)).map_err(|error| error.refusing(path))
    }

    /// The release that is serving, such as "1.0.0".
    pub fn version(&self) -> String {
        self.0.current.read().version.clone()
    }

    /// The names that the serving build takes.
    ///
    /// See `sidelog_v1_capabilities`.
    pub fn capabilities(&self) -> Result<Capabilities> {
        self.0.current.read().capabilities().cloned()
    }

    /// The state of every handle as opaque bytes, for another process or a later release. Like a swap, it waits for
    /// the calls in flight and holds up new ones.
    pub fn export_state(&self) -> Result<Reply> {
        self.pause()?.export()
    }

    /// Restores exported state into a plugin that has had no handles. Take each up again with its `adopt`.
    pub fn import_state(&self, state: &[u8]) -> Result<()> {
        self.pause()?.import(state)
    }

    fn serving(instance: Instance, subscribers: Arc<Subscribers>, options: Options) -> Self {
        Self(Arc::new(Shared { current: RwLock::new(instance), subscribers, handles: OpenHandles::default(), options }))
    }

    pub(crate) fn handles(&self) -> &OpenHandles {
        &self.0.handles
    }

    pub(crate) fn subscribers(&self) -> &Subscribers {
        &self.0.subscribers
    }

    /// Makes one call on the build that is serving, then runs the subscribers that it delivered to.
    #[inline]
    pub(crate) fn call<T>(&self, call: impl FnOnce(&Instance) -> T) -> T {
        let result = call(&self.0.current.read());
        subscribers::run_due();
        result
    }

    fn switch_to(&self, mut next: Instance) -> Result<Swap> {
        let paused = Instant::now();
        let mut current = self.pause()?;
        let state = current.export()?;
        let echo = hand_over(&state, &current, &next, &self.0.handles)?;
        mem::swap(&mut *current, &mut next);
        let swap = Swap { from: next.version.clone(), to: current.version.clone(), pause: paused.elapsed() };
        // Freeing takes time too, so it comes after the unlock.
        drop((current, state, echo, next));
        Ok(swap)
    }

    /// Waits up to `lock_timeout` for the calls in flight, and blocks new ones until the guard drops.
    fn pause(&self) -> Result<RwLockWriteGuard<'_, Instance>> {
        let timeout = self.0.options.lock_timeout;
        let busy = || Reason::Busy.because(format_args!("a call was still running after {timeout:?}"));
        self.0.current.try_write_for(timeout).ok_or_else(busy)
    }
}

impl fmt::Debug for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(&self.version()).finish()
    }
}
