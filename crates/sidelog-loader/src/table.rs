//! Finding and checking a library's function table.

use std::mem::offset_of;
use std::slice;

use libloading::Library;
use sidelog_abi::{self as abi, Api, Method};

use crate::{Reason, Result};

const FIRST_SLOT: usize = offset_of!(Api, version);

/// A copy of the table of `library`, at this host's size.
///
/// # Safety
/// If `library` exports `sidelog_get_api`, that is the function of `sidelog.h`.
pub unsafe fn of(library: &Library) -> Result<Api> {
    // SAFETY: the caller vouches for the function's type.
    let get_api = unsafe { library.get::<unsafe extern "C" fn(u32) -> *const Api>(b"sidelog_get_api") }
        .map_err(|_| Reason::NotSidelog.because("it does not export sidelog_get_api"))?;
    // SAFETY: the function takes any number, and returns null or a table.
    unsafe {
        let api = copy(get_api(abi::MAJOR))?;
        check_layout(&api)?;
        Ok(api)
    }
}

/// Copies the table, and refuses one of another major version, too short or with an empty slot. Slots that a newer
/// library has added are left out.
unsafe fn copy(theirs: *const Api) -> Result<Api> {
    // SAFETY: every table starts with its size, its minor version and its major version.
    let (size, major) = if theirs.is_null() { (0, 0) } else { unsafe { ((*theirs).size as usize, (*theirs).major) } };
    if major != abi::MAJOR {
        return Err(Reason::WrongMajor.because(format_args!("it lacks major version {} of the ABI", abi::MAJOR)));
    }
    if size < size_of::<Api>() {
        let why = format_args!("it is older than this loader: its table has only {size} bytes");
        return Err(Reason::WrongLayout.because(why));
    }
    // SAFETY: the table has at least the size of ours. From its first slot on, it holds only optional function pointers.
    let (api, slots) = unsafe {
        let slots = theirs.byte_add(FIRST_SLOT).cast::<Method>();
        (*theirs, slice::from_raw_parts(slots, (size_of::<Api>() - FIRST_SLOT) / size_of::<Method>()))
    };
    match slots.iter().position(|slot| slot.0.is_none()) {
        Some(empty) => Err(Reason::WrongLayout.because(format_args!("slot {empty} of its table is empty"))),
        None => Ok(api),
    }
}

/// A library without the extension is taken at its word, so that the C ABI does not depend on `abi_stable`.
unsafe fn check_layout(api: &Api) -> Result<()> {
    // SAFETY: the extension of this name is null or a layout, and the check keeps no reference to it.
    let theirs =
        api.get_extension.and_then(|get| unsafe { get(abi::LAYOUT_EXTENSION.as_ptr()).cast::<abi::Layout>().as_ref() });
    theirs
        .map_or(Ok(()), |theirs| abi::compare_layouts(abi::layout(), theirs))
        .map_err(|why| Reason::WrongLayout.because(why))
}
