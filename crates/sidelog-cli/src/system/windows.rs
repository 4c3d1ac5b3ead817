//! PowerShell quoting, Ctrl-C and temporary files on Windows.

use std::fs::File;
use std::os::windows::fs::OpenOptionsExt;
use std::sync::OnceLock;
use std::time::Duration;
use std::{io, thread};

use anyhow::Result;
use tempfile::NamedTempFile;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_DELETE_ON_CLOSE;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::core::BOOL;

use crate::terminal;

/// PowerShell ends a quoted word at any of these, unless it is doubled.
const QUOTES: [char; 5] = ['\'', '‘', '’', '‚', '‛'];

/// A console prints escape codes as they are until it is told otherwise.
pub fn enable_escape_codes() {
    anstyle_query::windows::enable_ansi_colors();
}

/// A variable's name as the plugin looks for it. Windows ignores its case.
pub fn variable_name(name: String) -> String {
    name.to_ascii_uppercase()
}

/// A line for PowerShell that runs `words`, in `folder` if there is one.
pub fn shell_command(folder: Option<&str>, words: &[String]) -> Result<String> {
    let command = words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ");
    Ok(match folder {
        Some(folder) => format!("cd -LiteralPath {} -ErrorAction Stop; {command}", quoted(folder)),
        None => command,
    })
}

fn quoted(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return word.into();
    }
    let doubled = QUOTES.iter().fold(word.to_owned(), |word, &quote| word.replace(quote, &format!("{quote}{quote}")));
    if !word.contains(terminal::is_dangerous) {
        return format!("'{doubled}'");
    }
    // A character that a terminal would act on cannot be printed, nor copied back.
    let escape = |c: char| if terminal::is_dangerous(c) { format!("'+[char]{}+'", u32::from(c)) } else { c.into() };
    format!("('{}')", doubled.chars().map(escape).collect::<String>())
}

/// Waits for `time`. Only the next write can tell that nobody is reading standard output.
pub fn pause_unless_closed(time: Duration) -> io::Result<()> {
    thread::sleep(time);
    Ok(())
}

/// Has Ctrl-C, Ctrl-Break or the console's closing call `cancel_on_signal`, and then end the process as it would have, so
/// that a calling script stops too.
pub fn on_interrupt(cancel_on_signal: fn()) -> io::Result<()> {
    static LAST_WORDS: OnceLock<fn()> = OnceLock::new();
    extern "system" fn handle(_event: u32) -> BOOL {
        if let Some(cancel_on_signal) = LAST_WORDS.get() {
            cancel_on_signal();
        }
        // "Not handled", so the system's own handler follows.
        0
    }
    LAST_WORDS.get_or_init(|| cancel_on_signal);
    // SAFETY: the handler has the right type, and may run on any thread at any time.
    if unsafe { SetConsoleCtrlHandler(Some(handle), 1) } == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A temporary file to append to, and a path to read it by. Not even an interrupt leaves it behind.
pub fn scratch_file() -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .make(|path| File::options().append(true).create_new(true).custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(path))
}
