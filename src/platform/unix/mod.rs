//! Linux, macOS and their kin.
//!
//! The functions here have the doc comments. Windows and WebAssembly have the same names, with the same meaning.

mod files;
mod process;

pub use files::{
    Locked, Unlocked, create_private, create_private_dir, exists, file_id, give_to_owner_of, has_exact_case,
    is_out_of_descriptors, link_target, path_from_bytes, private_options, remove_file, rename, resolve, sync_file,
    sync_path,
};
pub use process::{NoFork, forks, now, process_id};
