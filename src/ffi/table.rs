//! The function table, filled in, and the C function behind each of its slots.

#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ptr;

use sidelog_abi::{Api, Buf, Context, MAJOR, MINOR, Method, Open, Pure};

use super::boundary;
use super::display::*;
use super::history::*;
use super::lifecycle::*;
use super::live::*;
use super::log::*;
use super::provider::*;
use super::replay::*;
use super::side::*;
use super::thread::*;
use super::view::*;
use super::wire::*;
use crate::state::STATE_VERSION;

/// # The library
///
/// The function table of the major version `major`, or NULL if this library does not have it. It lives as long as
/// the library stays loaded.
#[unsafe(no_mangle)]
pub extern "C" fn sidelog_get_api(major: u32) -> *const Api {
    if major == MAJOR { &API } else { ptr::null() }
}

/// Exports the entry point `$name` as `sidelog_v1_$name`, with the C signature of its shape, and gives its slot.
macro_rules! export {
    ($name:ident: Pure) => {
        Pure(export!($name, pure(input: *const c_char, len: usize, out: *mut Buf)))
    };
    ($name:ident: Open) => {
        Open(export!($name, open(cx: *mut Context, input: *const c_char, len: usize, handle: *mut u64, out: *mut Buf)))
    };
    ($name:ident: Method) => {
        Method(export!($name, method(cx: *mut Context, handle: u64, input: *const c_char, len: usize, out: *mut Buf)))
    };
    ($name:ident, $boundary:ident($($parameter:ident: $type:ty),*)) => {{
        #[unsafe(export_name = concat!("sidelog_v1_", stringify!($name)))]
        unsafe extern "C" fn exported($($parameter: $type),*) -> i32 {
            // SAFETY: the header asks of the host's pointers all that the boundary does.
            unsafe { boundary::$boundary($($parameter,)* $name) }
        }
        Some(exported)
    }};
}

macro_rules! filled_table {
    ($($(#[$doc:meta])* $name:ident: $shape:ident,)*) => {
        Api {
            size: size_of::<Api>() as u32,
            minor: MINOR,
            major: MAJOR,
            state_version: STATE_VERSION,
            version: Some(sidelog_version),
            get_extension: Some(sidelog_get_extension),
            buf_free: Some(sidelog_v1_buf_free),
            context_new: Some(sidelog_v1_context_new),
            context_free: Some(sidelog_v1_context_free),
            context_export: Some(sidelog_v1_context_export),
            context_import: Some(sidelog_v1_context_import),
            $($name: export!($name: $shape),)*
        }
    };
}

/// The function table of this build, as `sidelog_get_api(1)` returns it.
///
/// cbindgen:ignore
pub static API: Api = sidelog_abi::with_slots!(filled_table);
