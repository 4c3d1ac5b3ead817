//! What sidelog's tests and benchmarks share: the built library behind its exported C functions, golden vectors, the
//! recorded corpus, and timing.

mod agent_log;
pub mod bench;
mod c;
mod command;
mod data;
mod generate;
mod library;
mod seed;
mod watchdog;

pub use agent_log::{AGENTS, AgentLog, WRITERS};
pub use c::{Program, compiler, slots_of};
pub use command::{bare_command, cargo, output_of};
pub use data::{SAMPLE, Vector, corpus, file_of, first_release, own_logs, real_path, root, sample, seeded, vectors};
pub use generate::{Shape, synthetic_log};
pub use library::{Context, Failure, Handle, Out, Reply, library_path, pure, symbol};
pub use seed::assert_sound_seed;
