//! Running another program, on Windows.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};
use std::{env, io};

use tempfile::TempDir;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

/// The program `name`, if `folder` has it. npm installs a batch file.
pub fn program_in(folder: &Path, name: &str) -> Option<PathBuf> {
    ["exe", "cmd"].map(|extension| folder.join(name).with_extension(extension)).into_iter().find(|path| path.is_file())
}

/// Runs `command` to its end, and leaves Ctrl-C to it.
pub fn run_in_place(command: &mut Command) -> io::Result<ExitCode> {
    let mut child = command.spawn()?;
    // SAFETY: with no handler, this only sets a flag of this process. The child has begun, so it does not inherit that.
    unsafe { SetConsoleCtrlHandler(None, 1) };
    Ok(child.wait()?.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

/// A temporary folder, with the permissions of the user's own.
pub fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new().prefix("sidelog-").tempdir()
}

/// A new file that a child can open at `path`.
pub fn lend_file(path: &Path) -> io::Result<File> {
    File::create_new(path)
}

/// The child shares the console, so Ctrl-C reaches it and all that it starts.
pub fn in_own_group(_command: &mut Command) {}

/// There is no signal for this. The child has had the end of its input.
pub fn ask_to_end(_child: &Child) {}

/// Ends the child and all that it started.
pub fn kill_group(child: &mut Child) {
    if let (Ok(None), Some(root)) = (child.try_wait(), env::var_os("SystemRoot")) {
        let taskkill = Path::new(&root).join(r"System32\taskkill.exe");
        let _ = Command::new(taskkill).args(["/T", "/F", "/PID", &child.id().to_string()]).output();
    }
    let _ = child.kill();
}
