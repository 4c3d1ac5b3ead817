//! The paths that one file of Rust mentions. It is read as tokens, so that those inside macros count too.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub type Path = Vec<String>;

#[derive(Default)]
pub struct Source {
    /// The modules that it declares, each in a file of its own.
    pub children: Vec<String>,
    /// What each name that it imports stands for. Other files can reach the item by that name.
    pub names: BTreeMap<String, Path>,
    /// Every path, in a `use` or in code.
    pub paths: Vec<Path>,
}

impl Source {
    pub fn parse(text: &str) -> Self {
        let mut source = Self::default();
        source.scan(&tokens(text.parse().unwrap()));
        source
    }

    fn scan(&mut self, mut rest: &[TokenTree]) {
        loop {
            rest = match rest {
                [] => return,
                [hash, attribute, after @ ..] if is(hash, "#") && is(attribute, "[cfg (test)]") => after_item(after),
                [word, name, end, after @ ..] if is(word, "mod") && is(end, ";") => {
                    self.children.push(name.to_string());
                    after
                }
                [word, after @ ..] if is(word, "use") => self.path(Vec::new(), after, true),
                [TokenTree::Ident(_), a, b, ..] if is(a, ":") && is(b, ":") => self.path(Vec::new(), rest, false),
                [TokenTree::Group(group), after @ ..] => {
                    self.scan(&tokens(group.stream()));
                    after
                }
                [_, after @ ..] => after,
            };
        }
    }

    /// Reads what continues `path`, a tree of them if `in_use`, and returns the tokens after it.
    fn path<'t>(&mut self, mut path: Path, rest: &'t [TokenTree], in_use: bool) -> &'t [TokenTree] {
        let (name, after) = match rest {
            [TokenTree::Ident(name), a, b, after @ ..] if is(a, ":") && is(b, ":") => {
                path.push(name.to_string());
                return self.path(path, after, in_use);
            }
            [TokenTree::Group(list), after @ ..] if in_use => {
                for branch in tokens(list.stream()).split(|token| is(token, ",")).filter(|branch| !branch.is_empty()) {
                    self.path(path.clone(), branch, in_use);
                }
                return after;
            }
            [TokenTree::Ident(name), after @ ..] => (Some(name), after),
            _ => (None, rest),
        };
        path.extend(name.map(ToString::to_string).filter(|name| name != "self"));
        let alias = match after {
            [word, alias, ..] if is(word, "as") => Some(alias.to_string()),
            _ => name.and(path.last().cloned()),
        };
        if let (true, Some(alias)) = (in_use, alias) {
            self.names.insert(alias, path.clone());
        }
        self.paths.push(path);
        after
    }
}

fn tokens(stream: TokenStream) -> Vec<TokenTree> {
    stream.into_iter().collect()
}

fn is(token: &TokenTree, text: &str) -> bool {
    let is_block = matches!(token, TokenTree::Group(group) if group.delimiter() != Delimiter::Bracket);
    !is_block && token.to_string() == text
}

fn after_item(item: &[TokenTree]) -> &[TokenTree] {
    let is_body = |token: &_| matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
    item.iter().position(|token| is_body(token) || is(token, ";")).map_or(&[], |end| &item[end + 1..])
}
