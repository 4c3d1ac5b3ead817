//! Which file of a crate imports which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use crate::source::{Path, Source};

/// Each file, by the path of its module.
pub struct Crate(BTreeMap<Path, Source>);

/// Within one folder, what each file or subfolder imports.
type Folder = BTreeMap<String, BTreeSet<String>>;

impl Crate {
    pub fn read(src: &std::path::Path) -> Self {
        let (mut files, mut unread) = (BTreeMap::new(), vec![Path::new()]);
        while let Some(module) = unread.pop() {
            let stem = module.join("/");
            let names = if stem.is_empty() { ["lib".into(), "main".into()] } else { [format!("{stem}/mod"), stem] };
            let text = names.iter().find_map(|name| fs::read_to_string(src.join(format!("{name}.rs"))).ok());
            let source = Source::parse(&text.unwrap());
            unread.extend(source.children.iter().map(|child| child_of(&module, child)));
            files.insert(module, source);
        }
        Self(files)
    }

    pub fn top_modules(&self) -> impl Iterator<Item = &str> {
        self.0[&Path::new()].children.iter().map(String::as_str)
    }

    /// Each file with each other that it imports from. A file counts as importing the modules that it declares.
    pub fn imports(&self) -> BTreeSet<(Path, Path)> {
        let mut imports = BTreeSet::new();
        for (module, source) in &self.0 {
            let used = source.paths.iter().filter_map(|path| self.resolve(module, path));
            let declared = source.children.iter().map(|child| child_of(module, child));
            imports.extend(used.chain(declared).filter(|to| to != module).map(|to| (module.clone(), to)));
        }
        imports
    }

    /// The file that defines what `path` means in the file `from`, or `None` for an item of another crate.
    fn resolve(&self, from: &Path, path: &[String]) -> Option<Path> {
        let mut at = from.clone();
        for (index, name) in path.iter().enumerate() {
            let source = &self.0[&at];
            match name.as_str() {
                "crate" => at.clear(),
                "super" => drop(at.pop()),
                "self" => {}
                _ if source.children.contains(name) => at.push(name.clone()),
                _ => {
                    return match source.names.get(name).filter(|origin| origin[0] != *name) {
                        Some(origin) => self.resolve(&at, &[origin, &path[index + 1..]].concat()),
                        None => (index > 0).then_some(at),
                    };
                }
            }
        }
        (!path.is_empty()).then_some(at)
    }

    /// The shortest circle through each file that is on one. `mod` is the folder's own file.
    pub fn circles(&self) -> Vec<String> {
        let mut folders: BTreeMap<String, Folder> = BTreeMap::new();
        for (from, to) in self.imports() {
            let depth = from.iter().zip(&to).take_while(|(from, to)| from == to).count();
            let entry = |module: &Path| module.get(depth).cloned().unwrap_or("mod".into());
            folders.entry(from[..depth].join("/")).or_default().entry(entry(&from)).or_default().insert(entry(&to));
        }
        let mut circles = Vec::new();
        for (name, folder) in &folders {
            let mut named = BTreeSet::new();
            for start in folder.keys() {
                if let Some(circle) = circle_through(folder, start).filter(|_| !named.contains(start.as_str())) {
                    circles.push(format!("{name}/: {}", circle.join(" -> ")));
                    named.extend(circle);
                }
            }
        }
        circles
    }
}

fn child_of(module: &[String], child: &str) -> Path {
    [module, &[child.into()]].concat()
}

fn circle_through<'f>(folder: &'f Folder, start: &'f str) -> Option<Vec<&'f str>> {
    let (mut trails, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(trail) = trails.pop_front() {
        for next in folder.get(*trail.last()?).into_iter().flatten().filter(|next| seen.insert(*next)) {
            let longer = [&trail[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            trails.push_back(longer);
        }
    }
    None
}
