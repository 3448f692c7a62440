//! Makes an agent call convo in one project, and stops it doing so.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::settings::Settings;
use super::{AGENTS, Agent, Machine, entries};
use crate::object::Snapshot;
use crate::repo::{Purpose, STORE_FOLDER};
use crate::workspace::{self, Lookup};
use crate::{Context, Error, Repo, Result};

#[derive(Clone, Copy, Debug)]
pub enum Wiring {
    /// Entries in a JSON file that is the user's.
    Settings,
    /// The same, but the agent runs none until the user has trusted it. The function says whether that
    /// is so, given the agent's folder, that file, an event, and the numbers of a group and a handler.
    TrustedSettings(fn(&Path, &Path, &str, (usize, usize)) -> bool),
    /// A file of convo's own.
    Plugin(&'static str),
}

/// How far an agent's hooks are in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Installation {
    NotInstalled,
    Incomplete,
    Untrusted,
    Installed,
}

/// The hooks of one project.
pub struct Hooks {
    pub project: PathBuf,
    /// The store that they record into. They can be read and changed without one.
    pub repo: Option<Repo>,
    home: Option<PathBuf>,
}

/// What was there before the hooks and would be taken for theirs, since it held nothing.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Empties {
    values: BTreeMap<String, String>,
    folder: Option<PathBuf>,
}

impl Agent {
    /// It says which process the agent is, and succeeds in silence whatever has become of convo.
    fn command(&self) -> String {
        format!("CONVO_AGENT_PID=$PPID convo hook run {} >/dev/null 2>&1 || true", self.name)
    }

    pub fn installation(&self, project: &Path, machine: Machine) -> Result<Installation> {
        let path = project.join(self.settings_file);
        let Some(text) = read(&path)? else { return Ok(Installation::NotInstalled) };
        if let Wiring::Plugin(plugin) = self.wiring {
            return Ok(if text == plugin {
                Installation::Installed
            } else {
                Installation::Incomplete
            });
        }
        let (settings, mut found) = (Settings { text, empties: BTreeMap::new() }, Vec::new());
        for (event, _) in self.events {
            found
                .extend(settings.find(event).context(path.display())?.map(|place| (*event, place)));
        }
        Ok(match self.wiring {
            _ if found.is_empty() => Installation::NotInstalled,
            _ if found.len() < self.events.len() => Installation::Incomplete,
            Wiring::TrustedSettings(is_trusted) => {
                let home = (self.home)(machine)?;
                match found.into_iter().all(|(event, place)| is_trusted(&home, &path, event, place))
                {
                    true => Installation::Installed,
                    false => Installation::Untrusted,
                }
            }
            _ => Installation::Installed,
        })
    }
}

impl Hooks {
    /// Those of `repo`'s project, or else of the folder `start`. A store in the user's home folder does
    /// not count, since what an agent reads there holds for every project.
    pub fn to_install(start: &Path, repo: Option<Repo>, machine: Machine) -> Result<Self> {
        if machine.is_home(start) {
            let cause = "this is your home folder, and hooks here would run in every project";
            return Err(Error::invalid(cause).with_hint("run this in a project's folder"));
        }
        Self::of(repo, start, machine)
    }

    /// Those of `repo`'s project, or else the nearest at or above `start`.
    pub fn find(start: &Path, repo: Option<Repo>, machine: Machine) -> Result<Self> {
        let has_hooks = |folder: &&Path| {
            let mut states = AGENTS.iter().flat_map(|agent| agent.installation(folder, machine));
            states.any(|state| state != Installation::NotInstalled)
        };
        let nearest =
            start.ancestors().take_while(|folder| !machine.is_home(folder)).find(has_hooks);
        Self::of(repo, nearest.unwrap_or(start), machine)
    }

    fn of(repo: Option<Repo>, otherwise: &Path, machine: Machine) -> Result<Self> {
        let project = match repo.as_ref().map(Repo::project_and_folder).transpose()? {
            Some((project, _)) if !machine.is_home(project) => project.to_owned(),
            _ => otherwise.to_owned(),
        };
        let repo = repo.filter(|repo| repo.project() == Some(&project));
        Ok(Self { repo, project, home: machine.path("HOME") })
    }

    /// Returns false if the hooks were all there.
    pub fn install(&self, agent: &Agent, dry_run: bool) -> Result<bool> {
        let project = &self.project;
        let (path, note) = (project.join(agent.settings_file), self.empties_file(agent));
        self.check_own(agent)?;
        let (old, mut empties) = (read(&path)?, read_empties(&note)?);
        let new = match (agent.wiring, &old) {
            (Wiring::Plugin(plugin), Some(old)) if !is_version_of(plugin, old) => {
                let cause = format!("{} is there already, and is not convo's", path.display());
                return Err(Error::invalid(cause).with_hint("give that file another name"));
            }
            (Wiring::Plugin(plugin), _) => plugin.to_owned(),
            _ => {
                let text = old.clone().unwrap_or_default();
                let mut settings = Settings { text, empties: empties.values };
                for (event, _) in agent.events {
                    let added = settings.add(event, &agent.command()).context(path.display());
                    added
                        .map_err(|error| error.with_hint("mend that file; it was left as it is"))?;
                }
                empties.values = settings.empties;
                if old.as_ref().is_none_or(|old| !old.contains('{')) {
                    empties.values.remove("");
                    empties.values.extend(old.clone().map(|old| (String::new(), old)));
                }
                settings.text
            }
        };
        let is_there = old.as_ref() == Some(&new);
        if is_there || dry_run {
            return Ok(!is_there);
        }
        let is_empty = |folder: &&Path| {
            let folder = project.join(folder);
            folder.is_dir() && entries(&folder).next().is_none()
        };
        empties.folder = empties.folder.or(folders(agent).find(is_empty).map(Path::to_owned));
        if self.repo.is_some() && empties != Empties::default() {
            fs::write(&note, serde_json::to_vec(&empties)?).context(note.display())?;
        }
        write(&path, &new).context(path.display())?;
        self.accept_file(agent.settings_file, &format!("hook install {}", agent.name))?;
        Ok(true)
    }

    /// Refuses a settings file that a link makes one with the user's own.
    fn check_own(&self, agent: &Agent) -> Result<()> {
        let is_shared = |name: &&Path| {
            let real = |folder: &Path| folder.join(name).canonicalize().ok();
            real(&self.project).is_some_and(|own| self.home.as_deref().and_then(real) == Some(own))
        };
        let Some(name) = folders(agent).chain([Path::new(agent.settings_file)]).find(is_shared)
        else {
            return Ok(());
        };
        let cause = format!(
            "{0} here and ~/{0} are one, so hooks there would run in every project",
            name.display()
        );
        Err(Error::invalid(cause).with_hint("give this project its own"))
    }

    /// Returns false if there were none.
    pub fn uninstall(&self, agent: &Agent, dry_run: bool) -> Result<bool> {
        let project = &self.project;
        let (path, note) = (project.join(agent.settings_file), self.empties_file(agent));
        self.repo.iter().filter(|_| !dry_run).try_for_each(|repo| repo.forget_agent(agent))?;
        let (Some(old), empties) = (read(&path)?, read_empties(&note)?) else { return Ok(false) };
        let mut settings = Settings { text: old.clone(), empties: empties.values };
        let mut is_left = true;
        match agent.wiring {
            Wiring::Plugin(plugin) => is_left = !is_version_of(plugin, &old),
            _ => {
                for (event, _) in agent.events {
                    while is_left && settings.find(event).context(path.display())?.is_some() {
                        is_left = settings.remove(event)?;
                    }
                }
            }
        }
        let has_hooks = !is_left || settings.text != old;
        if dry_run || !has_hooks {
            return Ok(has_hooks);
        } else if !is_left {
            fs::remove_file(&path).context(path.display())?;
            let made =
                folders(agent).take_while(|folder| Some(*folder) != empties.folder.as_deref());
            // A folder that holds anything else stays.
            made.for_each(|folder| drop(fs::remove_dir(project.join(folder))));
        } else {
            write(&path, &settings.text).context(path.display())?;
        }
        let _ = fs::remove_file(note);
        self.accept_file(agent.settings_file, &format!("hook uninstall {}", agent.name))?;
        Ok(true)
    }

    fn empties_file(&self, agent: &Agent) -> PathBuf {
        self.project.join(STORE_FOLDER).join(format!("{}.before", agent.name))
    }

    /// Takes one file into the baseline. As a change of the next turn, taking that back would take the
    /// hooks with it.
    fn accept_file(&self, path: &str, command: &str) -> Result<()> {
        let Some(repo) = &self.repo else { return Ok(()) };
        repo.transact(command, |tx| {
            tx.set_purpose(Purpose::Recording);
            let (Some(baseline), true) = (tx.baseline()?, tx.tracks_files()?) else {
                return Ok(());
            };
            let disk = tx.disk()?.snapshot.files;
            let node = Lookup::new(disk).file(tx.store(), path.as_bytes())?;
            let files = workspace::edit(tx.objects(), baseline.files, [(path.as_bytes(), node)])?;
            tx.set_baseline(Snapshot { files, ..baseline });
            Ok(())
        })
    }
}

impl Repo {
    /// Otherwise commands would go on catching up with the agent's sessions, and reporting its failures.
    fn forget_agent(&self, agent: &Agent) -> Result<()> {
        if self.roster().sessions.iter().any(|session| session.agent == agent.name) {
            let (lock, mut roster) = (self.lock_roster()?, self.roster());
            roster.sessions.retain(|session| session.agent != agent.name);
            lock.save(&roster)?;
        }
        let _ = fs::remove_file(agent.log_file(self.project_and_folder()?.1));
        Ok(())
    }
}

fn is_version_of(plugin: &str, text: &str) -> bool {
    text.lines().next() == plugin.lines().next()
}

/// The folders of the project that hold an agent's settings, the innermost first.
fn folders(agent: &Agent) -> impl Iterator<Item = &'static Path> {
    let ancestors = Path::new(agent.settings_file).ancestors().skip(1);
    ancestors.filter(|folder| !folder.as_os_str().is_empty())
}

fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).context(path.display()),
    }
}

fn read_empties(path: &Path) -> Result<Empties> {
    read(path)?
        .map_or(Ok(Empties::default()), |text| serde_json::from_str(&text).context(path.display()))
}

/// Replaces a file whole or not at all. A link stays a link, and the mode stays too.
fn write(path: &Path, text: &str) -> Result<()> {
    let path = path.canonicalize().unwrap_or(path.to_owned());
    let folder = path.parent().expect("it is in a project");
    fs::create_dir_all(folder)?;
    let mode = path.metadata().map_or(Permissions::from_mode(0o644), |old| old.permissions());
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(mode)?;
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(Error::io)
}
