//! The kinds of handle.

use crate::error::{Error, ErrorKind};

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
