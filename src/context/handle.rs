//! The kinds of handle, and a handle's place in the table.
//!
//! Any call can be given any id, so one enum holds every kind and a wrong kind is an error that names both. It also has
//! the two states in which a handle is lost: after a panic, and after a fork.

use std::sync::{Arc, Mutex, TryLockError};

use crate::error::{Error, ErrorKind};
use crate::history::History;

/// The state behind one kind of handle.
pub trait Kind: Sized {
    const NAME: &'static str;

    fn into_handle(self) -> Handle;
    fn of(handle: &mut Handle) -> Option<&mut Self>;
}

/// Declares the kinds. A new one does not compile until `state` can export it.
macro_rules! handles {
    ($($variant:ident($state:ty) = $name:literal,)*) => {
        pub enum Handle {
            $($variant(Box<$state>),)*
            /// A call panicked half way through a change, so the state can no longer be trusted.
            Poisoned,
            /// Another thread was in a call on it when this process was forked.
            LeftInParent,
        }

        impl Handle {
            /// Why the handle `id` cannot be used as a `K`.
            pub fn refusal<K: Kind>(&self, id: u64) -> Error {
                let name = match self {
                    $(Self::$variant(_) => $name,)*
                    Self::Poisoned => {
                        return ErrorKind::Internal.because(format_args!("handle {id} is poisoned by a panic; close it"));
                    }
                    Self::LeftInParent => {
                        let why = "was in use by another thread when this process was forked; open a new one";
                        return ErrorKind::BadHandle.because(format_args!("handle {id} {why}"));
                    }
                };
                ErrorKind::BadHandle.because(format_args!("handle {id} is a {name}, not a {}", K::NAME))
            }
        }

        $(impl Kind for $state {
            const NAME: &'static str = $name;

            fn into_handle(self) -> Handle {
                Handle::$variant(Box::new(self))
            }

            fn of(handle: &mut Handle) -> Option<&mut Self> {
                if let Handle::$variant(state) = handle { Some(state) } else { None }
            }
        })*
    };
}

handles! {
    Log(super::viewed_log::ViewedLog) = "log",
    Live(crate::live::LiveBuffer) = "live buffer",
    Display(crate::display::Projection) = "display projection",
    Bus(crate::replay::Bus) = "bus",
    History(crate::history::History) = "history store",
}

pub struct Slot {
    pub state: Mutex<Handle>,
    /// For a history store: an unused store on the same directory, from which a forked child makes a new one. It is
    /// outside `state`, whose lock the child may find held for ever.
    spare: Option<Box<History>>,
}

impl Slot {
    pub fn new(mut handle: Handle) -> Arc<Self> {
        let spare = History::of(&mut handle).map(|history| Box::new(history.reopened()));
        Arc::new(Self { state: Mutex::new(handle), spare })
    }

    /// What takes this slot's place in a forked child, if a thread of the parent was using it. That thread may have
    /// left the state half changed, which only a store can do without, since all that it knows is on the disk.
    pub fn replacement_after_fork(&self) -> Option<Arc<Self>> {
        let was_in_use = matches!(self.state.try_lock(), Err(TryLockError::WouldBlock));
        let fresh = || self.spare.as_ref().map_or(Handle::LeftInParent, |history| history.reopened().into_handle());
        was_in_use.then(|| Self::new(fresh()))
    }
}
