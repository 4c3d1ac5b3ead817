//! The members of a transcript's line, picked in one scan.

use crate::json::Json;

macro_rules! record {
    ($($field:ident = $key:literal,)*) => {
        const COUNT: usize = [$($key),*].len();

        pub struct Record<'a> {
            $(pub $field: Json<'a>,)*
        }

        impl<'a> Record<'a> {
            pub const KEYS: [&'static str; COUNT] = [$($key),*];

            pub fn new([$($field),*]: [Json<'a>; COUNT]) -> Self {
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
