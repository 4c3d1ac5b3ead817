//! Provider requests and streams.

#![no_main]

use sidelog_fuzz::{json_target, script::Session, seeds};

json_target!(seeds::provider, Session::run);
