//! The interface of a format, and the list of formats.

use serde::{Deserialize, Serialize};

use super::acp::AcpReader;
use super::claude_code::ClaudeCodeReader;
use super::codex::CodexReader;
use crate::error::{ErrorKind, Reason, Result};
use crate::json::{Json, clip};
use crate::log::{Draft, DshReader, Line, Warnings};

pub trait Reader: Default {
    /// Whether `line` could only be of this format.
    fn recognises(line: Json<'_>) -> bool;

    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings);

    /// Called after each batch of lines, to bring `log` up to date with them.
    fn flush(&mut self, _log: &mut Draft<'_>) {}

    /// A warning that holds for the lines so far, and that later ones may lift.
    fn caveat(&self) -> Option<String> {
        None
    }
}

impl Reader for DshReader {
    fn recognises(line: Json<'_>) -> bool {
        Self::recognises(line)
    }

    fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
        Self::read(self, line, log, warnings);
    }
}

macro_rules! formats {
    ($($format:ident($reader:ty) = $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Format {
            $($format,)*
        }

        impl Format {
            pub const ALL: &[Self] = &[$(Self::$format),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$format => $name,)*
                }
            }

            pub(super) fn recognises(self, line: Json<'_>) -> bool {
                match self {
                    $(Self::$format => <$reader as Reader>::recognises(line),)*
                }
            }
        }

        /// The reader of any format, as data that can be exported.
        #[derive(Serialize, Deserialize)]
        pub enum AnyReader {
            $($format(Box<$reader>),)*
        }

        impl AnyReader {
            pub fn new(format: Format) -> Self {
                match format {
                    $(Format::$format => Self::$format(Box::default()),)*
                }
            }

            pub fn format(&self) -> Format {
                match self {
                    $(Self::$format(_) => Format::$format,)*
                }
            }

            pub fn read(&mut self, line: Line<'_>, log: &mut Draft<'_>, warnings: &mut Warnings) {
                match self {
                    $(Self::$format(reader) => Reader::read(&mut **reader, line, log, warnings),)*
                }
            }

            pub fn flush(&mut self, log: &mut Draft<'_>) {
                match self {
                    $(Self::$format(reader) => reader.flush(log),)*
                }
            }

            pub fn caveat(&self) -> Option<String> {
                match self {
                    $(Self::$format(reader) => reader.caveat(),)*
                }
            }
        }
    };
}

formats! {
    Dsh(DshReader) = "dsh",
    ClaudeCode(ClaudeCodeReader) = "claude-code",
    Codex(CodexReader) = "codex",
    Acp(AcpReader) = "acp",
}

impl Format {
    pub fn named(name: &str) -> Result<Self> {
        let unknown = || format!("no log format is called `{}`; there are {}", clip(name, 40), Self::list());
        let found = Self::ALL.iter().copied().find(|format| format.name() == name);
        found.ok_or_else(|| ErrorKind::Unsupported.because(unknown()).with_reason(Reason::UnknownFormat))
    }

    pub(super) fn list() -> String {
        Self::ALL.iter().map(|format| format.name()).collect::<Vec<_>>().join(", ")
    }
}

impl AnyReader {
    /// The DSH reader, which is the only one that can refuse a log. The others skip what they cannot read.
    pub fn strict(&mut self) -> Option<&mut DshReader> {
        if let Self::Dsh(reader) = self { Some(reader) } else { None }
    }
}
