//! The loader inside a shared library, as it is in an extension of Python or Node.

use std::ffi::{CStr, c_char};

use sidelog_loader::Plugin;

/// Loads the library at `path`, and prints how that went.
///
/// # Safety
/// `path` is a C string, and names a library that the caller trusts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn load(path: *const c_char) {
    // SAFETY: as the caller says.
    match unsafe { Plugin::load(&*CStr::from_ptr(path).to_string_lossy()) } {
        Ok(_) => println!("loaded"),
        Err(error) => println!("{:?}: {error}", error.reason()),
    }
}
