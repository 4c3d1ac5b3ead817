//! Finding and checking a library's function table.

use std::mem::{self, offset_of};
use std::{ptr, slice};

use libloading::Library;
use sidelog_abi::{self as abi, Api, Method};

use crate::{Reason, Result};

const FIRST_SLOT: usize = offset_of!(Api, version);
/// No table works without the slots for contexts, which end with `close`.
const MIN_SIZE: usize = offset_of!(Api, close) + size_of::<Method>();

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

/// The slots that an older library lacks are empty in the copy, and those that a newer one adds are left out.
unsafe fn copy(theirs: *const Api) -> Result<Api> {
    // SAFETY: every table starts with its size, its minor version and its major version.
    let (size, major) = if theirs.is_null() { (0, 0) } else { unsafe { ((*theirs).size as usize, (*theirs).major) } };
    if major != abi::MAJOR {
        return Err(Reason::WrongMajor.because(format_args!("it lacks major version {} of the ABI", abi::MAJOR)));
    }
    if size < MIN_SIZE || !(size - FIRST_SLOT).is_multiple_of(size_of::<Method>()) {
        return Err(Reason::WrongLayout.because(format_args!("its table has a size of {size} bytes")));
    }
    let shared = size.min(size_of::<Api>());
    // SAFETY: both tables have `shared` bytes. Their fields are integers and optional function pointers, which may be
    // zero and have no padding between them.
    let (api, slots) = unsafe {
        let mut api: Api = mem::zeroed();
        ptr::copy_nonoverlapping(theirs.cast::<u8>(), ptr::from_mut(&mut api).cast(), shared);
        let slots = theirs.byte_add(FIRST_SLOT).cast::<Method>();
        (api, slice::from_raw_parts(slots, (shared - FIRST_SLOT) / size_of::<Method>()))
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
