//! A client's requests and the bytes of their replies, and all that can be done with the log that they make.

#![no_main]

use sidelog_fuzz::host::Host;
use sidelog_fuzz::script::{Session, empty_scratch, lines};
use sidelog_fuzz::{json_target, logs, seeds};

json_target!(seeds::wire, run);

fn run(script: &[u8]) {
    empty_scratch();
    let mut session = Session { host: Host::new(), handle: 0 };
    lines(script).for_each(|line| _ = session.call(line));
    let events = |session: &Session| session.host.call(session.handle, "log_events", "");
    let before = events(&session);
    session.host.swap();
    assert_eq!(events(&session), before, "a swap changed the events");
    logs::survey(&session.host, session.handle, script.len());
}
