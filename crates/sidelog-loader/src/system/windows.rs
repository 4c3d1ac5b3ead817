//! Loading a library, and starting the process that tries one out, on Windows.

use std::ffi::c_void;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{self, Command};
use std::{env, io, ptr};

use libloading::Library;
use tempfile::TempDir;
use windows_sys::Win32::System::Diagnostics::Debug::{SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, GetModuleHandleExW,
    GetModuleHandleW,
};
use windows_sys::Win32::System::Threading::{DETACHED_PROCESS, GetCurrentProcess, TerminateProcess};

pub const CAN_REMOVE_LOADED_FILES: bool = false;

/// # Safety
/// This runs the library's initialisers.
pub unsafe fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: as the caller says.
    unsafe { Library::new(path) }
}

/// A new folder that is as private as `parent`. The temporary folder is the user's own.
pub fn private_folder(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("sidelog-").tempdir_in(parent)
}

/// This program again, started so that the initialisers of the file that holds `code` run before its `main`.
pub fn this_program_with(code: *const c_void) -> io::Result<Command> {
    let by_address = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    let mut module = ptr::null_mut();
    // SAFETY: with these flags the name is any address, and there is nothing to release. No name means the program.
    let is_in_program = unsafe {
        GetModuleHandleExW(by_address, code.cast(), &mut module) != 0 && module == GetModuleHandleW(ptr::null())
    };
    if !is_in_program {
        return Err(io::Error::other("the loader is in a DLL, not in the program"));
    }
    let mut command = Command::new(env::current_exe()?);
    // Otherwise a host that has no console would show one for a moment.
    command.creation_flags(DETACHED_PROCESS);
    Ok(command)
}

/// A program gains no rights here from being started by one who lacks them.
pub fn is_privileged() -> bool {
    false
}

/// Has a crash of this process open no dialog.
pub fn crash_quietly() {
    // SAFETY: it only sets flags of the process.
    unsafe { SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
}

/// Ends this process, and runs none of its destructors.
pub fn exit_at_once() -> ! {
    // SAFETY: a process may always end itself.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    process::abort()
}
