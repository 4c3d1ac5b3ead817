//! Windows, under the names that `unix` documents. The main difference is in the locks, which `files.rs` explains. No
//! process forks here, so the fork guard comes from `forkless.rs`.

mod files;
mod process;

pub use files::{
    Locked, Unlocked, create_private, create_private_dir, exists, file_id, give_to_owner_of, has_exact_case,
    is_out_of_descriptors, link_target, path_from_bytes, private_options, remove_file, rename, resolve, sync_file,
    sync_path,
};
pub use process::{now, process_id};
