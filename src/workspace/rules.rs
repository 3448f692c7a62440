//! Ignore rules: what git would ignore, with or without git, and then `.convoignore`.
//!
//! A snapshot keeps the rules' text in a flat tree. A rule file inside the project stands under its
//! path, with `info/exclude` as `.git`. One from outside stands under `/RANK/PATH`, where PATH leads
//! from its folder to the project's.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use bstr::ByteSlice;
use bytes::Bytes;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::disk::{self, Disk};
use super::path::{self, FilePath};
use super::{Workspace, git};
use crate::Result;
use crate::object::{IdMap, TreeId};
use crate::store::Store;

const REPOSITORY: &[u8] = b".git";
const GITIGNORE: &[u8] = b".gitignore";
const CONVOIGNORE: &[u8] = b".convoignore";
/// The names that bring rules to their folder, the weakest first.
pub const RULE_NAMES: [&[u8]; 3] = [REPOSITORY, GITIGNORE, CONVOIGNORE];
/// The rank of the global excludes, which hold in nested repositories too.
const GLOBAL: &[u8] = b"/000/";

/// Rule files' text, by the keys above.
pub type RuleTexts = BTreeMap<FilePath, Bytes>;

/// One file of rules. It is compiled when first needed, which in an unchanged folder is never.
struct Sheet {
    key: FilePath,
    text: Bytes,
    matcher: OnceLock<Gitignore>,
}

/// The rules in force in one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// The weakest first.
    sheets: Vec<Arc<Sheet>>,
    /// The folder is ignored, and was entered only for what `.convoignore` takes back.
    is_ignored: bool,
    /// Changes with any of the above.
    pub digest: [u8; 32],
}

#[derive(Clone, Copy, PartialEq, Eq, bincode::Encode, bincode::Decode)]
pub enum Verdict {
    Kept,
    Ignored,
    /// An ignored folder, under which `.convoignore` names something with `!`.
    Searched,
}

impl Sheet {
    fn is_convos(&self) -> bool {
        !self.key.starts_with(b"/") && path::split(&self.key).1 == CONVOIGNORE
    }

    /// A workspace path as seen from this sheet's folder.
    fn relative(&self, path: &[u8]) -> FilePath {
        match self.key.strip_prefix(b"/").and_then(|key| key.split_once_str("/")) {
            Some((_, to_project)) => path::join(to_project, path),
            None => path[self.key.rfind_byte(b'/').map_or(0, |slash| slash + 1)..].into(),
        }
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text).lines()
    }

    /// Whether its last rule for `path` ignores it, if it has any.
    fn ignores(&self, path: &[u8], is_folder: bool) -> Option<bool> {
        let matcher = self.matcher.get_or_init(|| {
            let mut builder = GitignoreBuilder::new(".");
            for line in self.lines() {
                // To git a brace is a plain character, and a malformed rule matches nothing.
                let line = line.to_str_lossy().replace("\\{", "{").replace("\\}", "}");
                let _ = builder.add_line(None, &line.replace('{', "\\{").replace('}', "\\}"));
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        });
        match matcher.matched(path::to_os(&self.relative(path)), is_folder) {
            Match::None => None,
            found => Some(found.is_ignore()),
        }
    }

    /// Whether a `!` line spells out a path under this folder.
    fn reaches_into(&self, folder: &[u8]) -> bool {
        let folder = self.relative(folder);
        let taken_back = self.lines().filter_map(|line| line.strip_prefix(b"!"));
        taken_back
            .map(|rule| rule.strip_prefix(b"/").unwrap_or(rule))
            .any(|rule| path::is_within(rule, &folder))
    }
}

impl Rules {
    /// The rules that hold before any of the project's own.
    pub fn outer(texts: &RuleTexts) -> Self {
        let mut rules = Self::default();
        let outer = texts.iter().filter(|(key, _)| key.starts_with(b"/"));
        outer.for_each(|(key, text)| rules.add(key.clone(), text.clone()));
        rules
    }

    /// Adds a rule file that is stronger than those so far.
    pub fn add(&mut self, key: FilePath, text: Bytes) {
        if !key.starts_with(b"/") && path::split(&key).1 == REPOSITORY {
            // What a repository ignores is no business of the one around it.
            self.sheets.retain(|sheet| sheet.is_convos() || sheet.key.starts_with(GLOBAL));
        }
        self.stir(&[&key, b"\0", &text]);
        if !text.is_empty() {
            self.sheets.push(Arc::new(Sheet { key, text, matcher: OnceLock::new() }));
        }
    }

    /// The rules for a subfolder that got this verdict, before its own rule files.
    pub fn enter(&self, verdict: Verdict) -> Self {
        let mut rules = Self { is_ignored: verdict != Verdict::Kept, ..self.clone() };
        if rules.is_ignored != self.is_ignored {
            rules.stir(&[]);
        }
        rules
    }

    /// What becomes of something directly in this folder.
    pub fn judge(&self, path: &[u8], is_folder: bool) -> Verdict {
        let sheets = |of_convo| self.sheets.iter().rev().filter(move |s| s.is_convos() == of_convo);
        let ask = |of_convo| sheets(of_convo).find_map(|sheet| sheet.ignores(path, is_folder));
        if !ask(true).unwrap_or_else(|| self.is_ignored || ask(false) == Some(true)) {
            Verdict::Kept
        } else if is_folder && sheets(true).any(|sheet| sheet.reaches_into(path)) {
            Verdict::Searched
        } else {
            Verdict::Ignored
        }
    }

    fn stir(&mut self, parts: &[&[u8]]) {
        self.digest = *blake3::keyed_hash(&self.digest, &parts.concat()).as_bytes();
    }
}

/// Judges single paths, and fetches only the rule files above them.
pub struct Judge<Fetch> {
    outer: Rules,
    fetch: Fetch,
    /// `None` for a folder that is ignored whole.
    folders: IdMap<FilePath, Option<Rules>>,
}

impl<Fetch: FnMut(&FilePath) -> Result<Option<Bytes>>> Judge<Fetch> {
    pub fn new(outer: &RuleTexts, fetch: Fetch) -> Self {
        Self { outer: Rules::outer(outer), fetch, folders: IdMap::default() }
    }

    pub fn ignores(&mut self, file: &[u8]) -> Result<bool> {
        let rules = self.rules_in(path::split(file).0)?;
        Ok(rules.is_none_or(|rules| rules.judge(file, false) != Verdict::Kept))
    }

    fn rules_in(&mut self, folder: &[u8]) -> Result<Option<&Rules>> {
        if !self.folders.contains_key(folder.as_bstr()) {
            let mut rules = match folder {
                [] => Some(self.outer.clone()),
                _ => self.rules_in(path::split(folder).0)?.and_then(|above| {
                    let verdict = above.judge(folder, true);
                    (verdict != Verdict::Ignored).then(|| above.enter(verdict))
                }),
            };
            for key in RULE_NAMES.map(|name| path::join(folder, name)) {
                if let Some(rules) = &mut rules
                    && let Some(text) = (self.fetch)(&key)?
                {
                    rules.add(key, text);
                }
            }
            self.folders.insert(folder.into(), rules);
        }
        Ok(self.folders[folder.as_bstr()].as_ref())
    }
}

/// The rules that a snapshot was taken under.
pub fn recorded(store: &Store, rules: TreeId) -> Result<RuleTexts> {
    let entries = store.get(rules)?.entries.into_iter();
    let files = entries.filter_map(|(key, node)| Some((key, node.id()?)));
    files.map(|(key, id)| Ok((key.into(), store.blob(id.cast())?))).collect()
}

impl Disk {
    /// The text of a rule file inside the project. As in git, a link or an unreadable file has none.
    pub fn rule_text(&self, key: &[u8]) -> Option<Bytes> {
        let (folder, name) = path::split(key);
        if name == REPOSITORY {
            return git::excludes_of(&self.path.join(path::to_os(folder)));
        }
        let file = disk::read(self.root.as_fd(), key, git::LARGEST_RULE_FILE).ok()??;
        disk::file_type(&file.stat).is_file().then_some(file.bytes)
    }
}

impl Workspace {
    /// The global excludes, and the rules of a git repository that the project is a part of.
    pub(super) fn outer_rules(&self) -> RuleTexts {
        let project = &self.disk.path;
        let key = |rank: usize, folder: &Path| {
            let to_project = project.strip_prefix(folder).expect("the folder is above it");
            FilePath::from([format!("/{rank:03}/").as_bytes(), &path::from_os(to_project)].concat())
        };
        let mut texts = RuleTexts::new();
        let mut above: Vec<_> = project.ancestors().collect();
        let top = above.iter().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        above.truncate(top + 1);
        let mut is_ignored = false;
        for (rank, pair) in (2..).zip(above.windows(2).rev()) {
            let (inner, folder) = (pair[0], pair[1]);
            if rank == 2 {
                texts.extend(git::excludes_of(folder).map(|text| (key(1, folder), text)));
            }
            texts.extend(
                git::read(&folder.join(".gitignore")).map(|text| (key(rank, folder), text)),
            );
            is_ignored |= hides(&texts, project.strip_prefix(inner).expect("it is above"));
        }
        // A repository that ignores the whole project, as one of dotfiles may, has no say in it.
        if is_ignored {
            texts.clear();
        }
        let global = git::global_excludes(above[top], &self.options);
        texts.extend(global.map(|text| (key(0, project), text)));
        texts
    }
}

/// Whether outer rules ignore the folder from which `to_project` leads to the project.
fn hides(outer: &RuleTexts, to_project: &Path) -> bool {
    let mut verdicts = outer.iter().rev().filter_map(|(key, text)| {
        let folder = key[GLOBAL.len()..].strip_suffix(&path::from_os(to_project)[..])?;
        let sheet = Sheet { key: GITIGNORE.into(), text: text.clone(), matcher: OnceLock::new() };
        sheet.ignores(folder.strip_suffix(b"/").unwrap_or(folder), true)
    });
    verdicts.next() == Some(true)
}
