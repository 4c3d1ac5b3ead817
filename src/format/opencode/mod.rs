//! A place for the format `opencode`, which recognises nothing yet.

use std::path::PathBuf;

use crate::json::Json;
use crate::log::{Draft, Environment, Format, Line, Reader, Resolver, Warnings};
use crate::model::Call;
use crate::sessions::{JsonLines, NewSession, Retold, SessionWriter};

pub struct OpenCode;
pub struct OpenCodeWriter;

impl Format for OpenCode {
    fn name(&self) -> &'static str {
        "opencode"
    }
    fn recognises(&self, _: Json<'_>) -> bool {
        false
    }
    fn reader(&self) -> Box<dyn Reader> {
        Box::new(Self)
    }
}

impl Reader for OpenCode {
    fn read(&mut self, _: Line<'_>, _: &mut Draft<'_>, _: &mut Warnings) {}
}

impl SessionWriter for OpenCodeWriter {
    fn format(&self) -> &'static str {
        "opencode"
    }
    fn copy(&self, _: &NewSession<'_>, _: &dyn Reader, _: Resolver<'_>, _: &[Call<'_>]) -> Option<JsonLines> {
        None
    }
    fn retell(&self, _: &NewSession<'_>, _: &[Retold<'_>]) -> JsonLines {
        JsonLines::default()
    }
    fn path(&self, _: &NewSession<'_>, _: Environment<'_>) -> Option<PathBuf> {
        None
    }
    fn command(&self, _: &NewSession<'_>, _: &str) -> Vec<String> {
        Vec::new()
    }
}
