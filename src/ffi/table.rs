//! The function table, filled in.

use sidelog_abi::{Api, MAJOR, MINOR, Method};

use super::lifecycle::*;
use crate::context::STATE_VERSION;

/// The function table of this build, as `sidelog_get_api(1)` returns it.
///
/// cbindgen:ignore
pub static API: Api = Api {
    size: size_of::<Api>() as u32,
    minor: MINOR,
    major: MAJOR,
    state_version: STATE_VERSION,

    version: Some(sidelog_version),
    get_extension: Some(sidelog_get_extension),
    buf_free: Some(sidelog_v1_buf_free),
    context_new: Some(sidelog_v1_context_new),
    context_free: Some(sidelog_v1_context_free),
    context_export: Some(sidelog_v1_context_export),
    context_import: Some(sidelog_v1_context_import),
    close: Method(Some(sidelog_v1_close)),
};
