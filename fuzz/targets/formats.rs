//! The lines of another host's log, and all that can be done with it.

#![no_main]

use sidelog_fuzz::{json_target, logs, seeds};

json_target!(seeds::formats, logs::follow);
