//! Web events, the bus, its subscriptions and SSE frames.

#![no_main]

use sidelog_fuzz::{json_target, script::Session, seeds};

json_target!(seeds::replay, Session::run);
