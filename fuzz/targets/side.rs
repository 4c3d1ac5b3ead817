//! Inheritance, the thread helpers and the live buffer.

#![no_main]

use sidelog_fuzz::{json_target, script::Session, seeds};

json_target!(seeds::side, Session::run);
