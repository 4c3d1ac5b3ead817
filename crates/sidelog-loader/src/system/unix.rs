//! Loading a library, and starting the process that tries one out, on Linux, macOS and other Unix systems.

use std::ffi::{CStr, OsStr, c_void};
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io, mem};

use libloading::Library;
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use tempfile::TempDir;

pub const CAN_REMOVE_LOADED_FILES: bool = true;

const OTHERS_CAN_WRITE: u32 = 0o022;
const STICKY: u32 = 0o1000;

/// # Safety
/// This runs the library's initialisers.
pub unsafe fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: as the caller says.
    unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }.map(Library::from)
}

/// A new folder in `parent` whose files no other user can replace.
pub fn private_folder(parent: &Path) -> io::Result<TempDir> {
    let mode = fs::metadata(parent)?.permissions().mode();
    if mode & OTHERS_CAN_WRITE != 0 && mode & STICKY == 0 {
        return Err(io::Error::other("other users could replace it there; choose another `copy_dir`"));
    }
    tempfile::Builder::new().prefix("sidelog-").permissions(Permissions::from_mode(0o700)).tempdir_in(parent)
}

/// This program again, started so that the initialisers of the file that holds `code` run before its `main`.
pub fn this_program_with(code: *const c_void) -> io::Result<Command> {
    // Linux still has a program that has been removed or replaced since it started.
    let program = env::current_exe().ok().filter(|path| path.exists()).unwrap_or("/proc/self/exe".into());
    let mut command = Command::new(program);
    if let Some(library) = shared_library_of(code) {
        // macOS can drop the request to preload without a word, and a list of preloads cannot escape its separators.
        let name = library.as_os_str().as_bytes();
        if cfg!(target_vendor = "apple") || !library.exists() || name.contains(&b' ') || name.contains(&b':') {
            return Err(io::Error::other(format!("the loader is in {}, which cannot be preloaded", library.display())));
        }
        let mut preloads = env::var_os("LD_PRELOAD").unwrap_or_default();
        preloads.extend([OsStr::new(" "), library.as_os_str()]);
        command.env("LD_PRELOAD", preloads);
    }
    Ok(command)
}

/// `None` for code that is in the program itself.
fn shared_library_of(code: *const c_void) -> Option<PathBuf> {
    let file_at = |address| {
        // SAFETY: the struct is four pointers, and `dladdr` takes any address.
        unsafe {
            let mut file: libc::Dl_info = mem::zeroed();
            (libc::dladdr(address, &mut file) != 0).then_some(file)
        }
    };
    let (file, program) = (file_at(code)?, file_at(program_header())?);
    // SAFETY: the name is a C string that lasts as long as this code is loaded.
    let name = || unsafe { CStr::from_ptr(file.dli_fname) };
    (file.dli_fbase != program.dli_fbase).then(|| OsStr::from_bytes(name().to_bytes()).into())
}

#[cfg(target_vendor = "apple")]
fn program_header() -> *const c_void {
    unsafe extern "C" {
        safe fn _NSGetMachExecuteHeader() -> *const c_void;
    }
    _NSGetMachExecuteHeader()
}

#[cfg(not(target_vendor = "apple"))]
fn program_header() -> *const c_void {
    unsafe extern "C" fn take_first(file: *mut libc::dl_phdr_info, _: usize, header: *mut c_void) -> libc::c_int {
        // SAFETY: `file` is the linker's, and `header` is the variable below.
        unsafe { *header.cast() = (*file).dlpi_phdr };
        1
    }
    let mut header = std::ptr::null::<c_void>();
    // SAFETY: the callback writes one pointer to `header`. The first file that it is shown is the program.
    unsafe { libc::dl_iterate_phdr(Some(take_first), (&raw mut header).cast()) };
    header
}

/// Whether this process has rights that whoever set its environment may lack, as a setuid program does.
pub fn is_privileged() -> bool {
    // SAFETY: these only read the process's credentials.
    unsafe {
        cfg_select! {
            any(target_os = "linux", target_os = "android") => libc::getauxval(libc::AT_SECURE) != 0,
            _ => libc::issetugid() != 0,
        }
    }
}

/// Has a crash of this process leave no core file.
pub fn crash_quietly() {
    // SAFETY: the pointer is live.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
}

/// Ends this process, and runs none of its destructors.
pub fn exit_at_once() -> ! {
    // SAFETY: it may be called at any time.
    unsafe { libc::_exit(1) }
}
