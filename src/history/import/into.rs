//! `import --into`: makes a branch match a history that an app sends whole each time.
//!
//! The branch may have been built by commits, with turns that end elsewhere and messages that the app
//! has since encoded anew. So the two are compared by what they say.

use std::fs::File;
use std::path::Path;

use bytes::Bytes;

use super::graft::{Graft, Target};
use super::said::said;
use super::turns::Turns;
use super::walk::Listed;
use super::{Change, ImportOptions, ImportReport, Imported, Origin, walk};
use crate::format::json::minify;
use crate::format::read::{
    Bookmark, Cut, Header, Input, Item, Outcome, Place, Position, Reader, Sink, Tie, each_text,
};
use crate::message::Part;
use crate::object::{
    BlobId, CommitId, EntryKind, Link, List, ListId, Object, Record, Role, Source, SourceId,
};
use crate::repo::{Line, Transaction};
use crate::store::StoredCommit;
use crate::{Context, Error, Repo, Result, View};

impl Repo {
    /// A longer history appends, a shorter one changes nothing, and one that differs forks and leaves
    /// the old tip abandoned. One that shares no turn with the branch takes `force`.
    pub fn import_into(
        &self,
        origin: &Origin,
        branch: &str,
        force: bool,
        options: ImportOptions,
    ) -> Result<ImportReport> {
        let (files, mut failures) = walk::list(std::slice::from_ref(origin));
        let [file] = &files[..] else {
            return Err(failures.pop().unwrap_or_else(|| Error::usage("--into takes one file")));
        };
        let history = History::read(file, options.format).context(&file.shown)?;
        let warnings = history.warnings.iter().map(|warning| format!("{}: {warning}", file.shown));
        let warnings: Vec<_> = warnings.collect();
        let line = Line::Branch(branch.to_owned());
        self.transact(&format!("import --into {branch}"), |tx| {
            let imported = history.merge_into(tx, &line, force, &file.shown)?;
            let mut report =
                ImportReport { conversations: vec![imported], ..ImportReport::default() };
            report.warnings.clone_from(&warnings);
            report.move_empty_head(tx)?;
            Ok(report)
        })
    }
}

/// One conversation, in memory. Its subagents and its other paths are left out.
#[derive(Default)]
struct History {
    header: Header,
    format: &'static str,
    /// Each with the place before it. A place's `turn` is the number of an item, from 1.
    items: Vec<(Place, Item)>,
    here: Option<Place>,
    depth: usize,
    warnings: Vec<String>,
}

impl History {
    fn read(file: &Listed, format: Option<&'static Reader>) -> Result<Self> {
        let (mut history, mut unknown) = (Self::default(), None);
        each_text(&*file.open()?, &|_| {}, |text| {
            if let Outcome::Unknown(error) = Input::read(&file.path, text, format, &mut history)? {
                unknown = Some(file.explain(error));
            }
            Ok(())
        })?;
        history.here.ok_or(unknown.unwrap_or(Error::invalid("it holds no conversation")))?;
        Ok(history)
    }

    /// The items of the current path.
    fn path(&self) -> Vec<&Item> {
        let step = |place: Place| self.items.get((place.turn as usize).checked_sub(1)?);
        let backwards = std::iter::successors(step(self.here()), |(before, _)| step(*before));
        let mut path: Vec<_> = backwards.map(|(_, item)| item).collect();
        path.reverse();
        path
    }

    fn merge_into(
        &self,
        tx: &mut Transaction,
        line: &Line,
        force: bool,
        file: &str,
    ) -> Result<Imported> {
        let (items, old) = (self.path(), tx.tip_of(line)?);
        let mut imported = Imported {
            branch: line.to_string(),
            change: if old.is_some() { Change::Updated } else { Change::New },
            format: self.format,
            file: file.to_owned(),
            id: CommitId::from_bytes([0; 32]),
            turn: 0,
            added: 0,
            abandoned_paths: 0,
            older: false,
            diverted_from: None,
            related: false,
        };
        let Shared { mut base, taken, setup, is_all } = Shared::find(tx, old.as_ref(), &items)?;
        if let Some(old) = &old {
            if is_all {
                return Ok(Imported {
                    change: Change::Unchanged,
                    id: old.id,
                    turn: old.number(),
                    ..imported
                });
            }
            if taken == 0 && base.as_ref().is_none_or(|base| base.id != old.id) && !force {
                return Err(Error::invalid(format!("{file} shares no turn with {line}"))
                    .with_hint(
                        "--force replaces the branch, and leaves its turns as an abandoned tip",
                    ));
            }
        }

        let mut rest: Vec<Item> = items[taken..].iter().map(|&item| item.clone()).collect();
        let settings = |record: &Record| minify(&String::from_utf8_lossy(&record.bytes));
        let sent = items[..taken].iter().rfind(|item| item.record.kind == EntryKind::Setup);
        if let Some(&sent) =
            sent.filter(|sent| setup.as_ref().map(settings) != Some(settings(&sent.record)))
            && let Some(start) = rest.iter().position(|item| item.cut != Cut::Joins)
        {
            rest.insert(start, sent.clone());
        }
        // Results go into the turn that called for them: the same one grown, or a fork of it.
        let mut paused = None;
        let continues = rest.iter().find(|item| item.record.kind != EntryKind::Note);
        if let Some(calling) =
            base.take_if(|_| continues.is_some_and(|item| item.cut == Cut::Joins))
        {
            let records = tx.store().records(&calling)?.into_iter();
            rest.splice(
                ..0,
                records.map(|record| Item::new(record, Position::START).with_cut(Cut::Joins)),
            );
            base = tx.store().parent(&calling)?;
            paused = old.as_ref().filter(|old| old.id == calling.id);
        }

        let mut turns = Turns::new(Graft::onto(paused)?, base);
        let mut target = Target { tx, annotate: None, taken: &mut Default::default() };
        rest.into_iter().try_for_each(|item| turns.push(&mut target, item))?;
        let finished = turns.finish(&mut target, self.header.metadata.clone())?;
        if finished.graft.replaced == 0 {
            imported.abandoned_paths =
                usize::from(tx.move_line(line, Some(&finished.tip))?.is_some());
        } else {
            tx.set_tip(line, Some(finished.tip.id))?;
        }
        imported.added = finished.graft.added();
        Ok(Imported { id: finished.tip.id, turn: finished.tip.number(), ..imported })
    }
}

/// What a branch and a history have in common.
#[derive(Default)]
struct Shared {
    /// The last turn that both have, how many items say the same, and the setup in force there.
    base: Option<StoredCommit>,
    taken: usize,
    setup: Option<Record>,
    /// The history says nothing that the branch does not.
    is_all: bool,
}

impl Shared {
    fn find(view: &View, tip: Option<&StoredCommit>, items: &[&Item]) -> Result<Self> {
        let store = view.store();
        // An app may resend a reply without its thinking, with an empty text beside its calls, or
        // with the tool's name added to a result or taken from it.
        let plain = |records: &[Record]| {
            let mut parts = said(records);
            parts.retain(|(role, part)| match part {
                Part::Text(text) => !text.trim().is_empty() || *role != Role::Assistant,
                part => !matches!(part, Part::Thinking(_)),
            });
            for (_, part) in &mut parts {
                if let Part::Result(result) = part {
                    result.name = None;
                }
            }
            parts
        };
        let (mut sent, mut ends) = (Vec::new(), vec![0]);
        for item in items {
            sent.extend(plain(&view.purged().clean_records(std::slice::from_ref(&item.record))));
            ends.push(sent.len());
        }
        let (mut shared, mut length) = (Self::default(), 0);
        let mut setup = None;
        for commit in store.turns_after(0, tip)? {
            let mut records = store.records(&commit)?;
            let parts = plain(&records);
            if parts.starts_with(&sent[length..]) {
                return Ok(Self { is_all: true, ..shared });
            }
            if !sent[length..].starts_with(&parts) {
                break;
            }
            length += parts.len();
            records.retain(|record| record.kind == EntryKind::Setup);
            setup = records.pop().or(setup);
            if let Some(mut taken) =
                Some(ends.partition_point(|&end| end < length)).filter(|&at| ends[at] == length)
            {
                while taken > 0
                    && items.get(taken).is_some_and(|item| item.record.kind == EntryKind::Note)
                {
                    taken += 1;
                }
                shared = Self { base: Some(commit), taken, setup: setup.clone(), is_all: false };
            }
        }
        Ok(shared)
    }
}

impl Sink for History {
    fn put_blob(&mut self, bytes: Bytes) -> Result<BlobId> {
        Ok(BlobId::of(&bytes))
    }

    fn put_list(&mut self, list: &List) -> Result<ListId> {
        Ok(list.id())
    }

    fn put_source(&mut self, source: &Source) -> Result<SourceId> {
        Ok(source.id())
    }

    fn begin(
        &mut self,
        format: &'static str,
        header: Header,
        _: Option<&File>,
    ) -> Result<Option<Bookmark>> {
        self.depth += 1;
        if self.depth == 1 {
            if self.here.replace(Place::START).is_some() {
                return Err(Error::invalid("it holds several conversations, and --into takes one"));
            }
            (self.format, self.header) = (header.format.unwrap_or(format), header);
        }
        Ok(None)
    }

    fn push(&mut self, item: Item) -> Result<()> {
        if self.depth == 1 {
            let before = self.here();
            let messages = before.messages + u32::from(item.record.kind.role().is_some());
            self.items.push((before, item));
            self.here = Some(Place { turn: self.items.len() as u32, records: 0, messages });
        }
        Ok(())
    }

    fn here(&self) -> Place {
        self.here.unwrap_or(Place::START)
    }

    fn go_back(&mut self, mut place: Place) -> Result<()> {
        let joins = |place: Place| {
            let next = self.items.get(place.turn as usize);
            next.is_some_and(|(before, item)| before.turn == place.turn && item.cut == Cut::Joins)
        };
        while place == place.turn_end() && joins(place) {
            place.turn += 1;
        }
        if self.depth == 1 {
            self.here = Some(place);
        }
        Ok(())
    }

    fn earlier_messages(&mut self) -> Result<Vec<Record>> {
        let records = self.path().into_iter().map(|item| &item.record);
        Ok(records.filter(|record| record.kind.role().is_some()).cloned().collect())
    }

    fn link(&mut self, _: Link) {}

    fn end(&mut self) -> Result<Tie> {
        self.depth -= 1;
        Ok(Tie { id: None, tip: CommitId::from_bytes([0; 32]) })
    }

    fn related(&mut self, _: &Path, _: &'static Reader) -> Result<Option<Tie>> {
        Ok(None)
    }

    fn wants_sidecars(&self) -> bool {
        false
    }

    fn keep(&mut self, _: &Path, _: &Path, _: Option<&'static Reader>) -> Result<()> {
        Ok(())
    }

    fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }
}
