//! The members of a transcript's line, picked in one scan.

use crate::json::Indexed;

/// The keys under which a line has members that are read.
pub const OPENED: &[&str] = &["message", "content", "source", "usage", "toolUseResult", "attachment", "rendered"];

macro_rules! record {
    ($($field:ident = $key:literal,)*) => {
        pub struct Record<'a> {
            $(pub $field: Indexed<'a>,)*
        }

        impl<'a> Record<'a> {
            pub fn of(line: Indexed<'a>) -> Self {
                let [$($field),*] = line.pick([$($key),*]);
                Self { $($field),* }
            }
        }
    };
}

record! {
    kind = "type", uuid = "uuid", parent = "parentUuid", logical_parent = "logicalParentUuid",
    time = "timestamp", session = "sessionId", cwd = "cwd",
    is_sidechain = "isSidechain", team = "teamName",
    is_meta = "isMeta", is_summary = "isCompactSummary", is_api_error = "isApiErrorMessage",
    message = "message", subtype = "subtype", compaction = "compactMetadata", attachment = "attachment",
    content = "content", details = "toolUseResult", rendered = "rendered", rendered_role = "renderedRole",
    shape = "shape", shape_hash = "shapeHash",
}

impl Record<'_> {
    pub fn is_sub_agent(&self) -> bool {
        self.is_sidechain.is_true() || self.team.unquoted().is_some_and(|name| !name.is_empty())
    }
}
