//! Measures the library that ships, through its C functions, beside Node baselines run at the same time.
//!
//! `cargo bench` runs every area and prints Markdown; `cargo bench -- display replay` runs those two.

mod bindings;
mod display;
mod history;
mod import;
mod loader;
mod logs;
mod memory;
mod open;
mod provider;
mod replay;
mod scaling;
mod session;
mod sessions;
mod side;
mod view;

const AREAS: &[(&str, fn())] = &[
    ("open", open::run),
    ("memory", open::memory),
    ("outputs", open::outputs),
    ("rival", open::rival),
    ("context", open::context),
    ("side", side::run),
    ("display", display::run),
    ("replay", replay::run),
    ("history", history::run),
    ("provider", provider::run),
    ("import", import::run),
    ("view", view::run),
    ("search", sessions::search),
    ("list", sessions::list),
    ("loader", loader::run),
    ("bindings", bindings::run),
    ("scaling", scaling::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    for (area, run) in AREAS {
        if wanted.is_empty() || wanted.iter().any(|name| name == area) {
            run();
        }
    }
}
