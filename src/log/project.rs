//! The directories that count as one project: a Git checkout with all that is in it, and its other worktrees.
//!
//! Git is not run. Its few files that link a checkout to the others are read as `gitrepository-layout` describes them.

use std::fs;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::foreign::read_small;
use crate::platform;

/// Where Claude Code makes its worktrees.
const WORKTREES: &str = ".claude/worktrees";

pub struct Project {
    /// The directory that was asked about, with its links resolved, as agents record it.
    cwd: PathBuf,
    /// Directories that belong to it with all that is below them. The checkout that has `cwd`, if any, is the first.
    trees: Vec<PathBuf>,
}

impl Project {
    /// The project that `cwd` is in. A home directory that is kept in Git is no project.
    pub fn around(cwd: &Path, home: Option<&Path>) -> Self {
        let Self { cwd, .. } = Self::only(cwd);
        let root = below_home(&cwd, home).find(|folder| folder.join(".git").exists());
        let trees = match root {
            Some(root) => [root.into()].into_iter().chain(worktrees(root).unwrap_or_default()).collect(),
            None => vec![cwd.join(WORKTREES)],
        };
        Self { cwd, trees }
    }

    /// That directory alone. One that is gone may still have sessions.
    pub fn only(cwd: &Path) -> Self {
        Self { cwd: platform::resolve(cwd).unwrap_or_else(|_| cwd.into()), trees: Vec::new() }
    }

    /// Outside Git nothing says where a project starts, so this is the next one to try: the directory above.
    pub fn above(&self, home: Option<&Path>) -> Option<Self> {
        let is_checkout = self.trees.first().is_some_and(|tree| self.cwd.starts_with(tree));
        below_home(&self.cwd, home).nth(1).filter(|_| !is_checkout).map(|parent| Self::around(parent, home))
    }

    pub fn has(&self, directory: &Path) -> bool {
        let directory = comparable(directory);
        directory == comparable(&self.cwd) || self.trees.iter().any(|tree| directory.starts_with(comparable(tree)))
    }

    /// Whether `directory` is the one that was asked about, or one above it in the same checkout.
    pub fn is_here(&self, directory: &Path) -> bool {
        let directory = comparable(directory);
        let is_in_checkout = self.trees.first().is_some_and(|tree| directory.starts_with(comparable(tree)));
        directory == comparable(&self.cwd) || (is_in_checkout && comparable(&self.cwd).starts_with(directory))
    }

    /// Each directory of the project is one of these, or below one.
    pub fn directories(&self) -> impl Iterator<Item = &Path> {
        [&self.cwd].into_iter().chain(&self.trees).map(PathBuf::as_path)
    }
}

/// `path` as Claude Code records it, and as macOS may store it: in composed characters.
pub fn composed(path: &Path) -> String {
    let text = path.to_string_lossy();
    if platform::HAS_FILES && !text.is_ascii() { text.nfc().collect() } else { text.into() }
}

/// Programs on Windows record a directory in whatever case it was typed.
fn comparable(path: &Path) -> PathBuf {
    if cfg!(windows) { composed(path).to_lowercase().into() } else { composed(path).into() }
}

/// `cwd` and the directories above it, short of the root, the home directory and those above that.
fn below_home<'p>(cwd: &'p Path, home: Option<&Path>) -> impl Iterator<Item = &'p Path> + use<'p> {
    let home = home.map(|home| platform::resolve(home).unwrap_or_else(|_| home.into())).unwrap_or_default();
    cwd.ancestors().take_while(move |folder| folder.parent().is_some() && !home.starts_with(folder))
}

/// Every checkout of the repository that `root` is one of.
fn worktrees(root: &Path) -> Option<Vec<PathBuf>> {
    let linked = |file: &Path, prefix: &str| {
        let target = file.parent()?.join(read_small(file).ok()?.strip_prefix(prefix)?.trim_end_matches(['\r', '\n']));
        platform::resolve(&target).ok()
    };
    let own = root.join(".git");
    let common = if own.is_dir() { own } else { linked(&linked(&own, "gitdir: ")?.join("commondir"), "")? };
    let others = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let marks = others.filter_map(|entry| linked(&entry.path().join("gitdir"), ""));
    let main = Some(common).filter(|common| common.ends_with(".git"));
    Some(marks.chain(main).filter_map(|mark| mark.parent().map(PathBuf::from)).collect())
}
