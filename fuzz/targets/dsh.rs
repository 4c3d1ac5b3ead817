//! The lines of a DeepSeek Harness log, and all that can be done with it.

#![no_main]

use sidelog_fuzz::{json_target, logs, seeds};

json_target!(seeds::dsh, logs::follow);
