//! Transcript events, their envelopes and projections.

#![no_main]

use sidelog_fuzz::{json_target, script::Session, seeds};

json_target!(seeds::display, Session::run);
