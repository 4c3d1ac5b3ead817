//! The real 1.0 library, which is older than this loader.

mod common;

use common::*;
use sidelog_loader::{Plugin, Reason};
use sidelog_testkit::first_release;

#[test]
fn it_is_refused_at_a_load_and_at_a_swap() {
    let Some(library) = first_release() else { return };
    // SAFETY: the library is our own.
    let at_load = unsafe { Plugin::load(&library) }.map(drop);
    for error in [at_load.unwrap_err(), swap(&load(), &library).unwrap_err()] {
        assert!(
            error.reason() == Reason::WrongLayout && error.to_string().contains("older than this loader"),
            "{error}"
        );
    }
}
