//! The sessions of profiles that are built and started only once something needs them.

use std::collections::btree_map::{BTreeMap, Entry};

use driftcheck::internals::error::{Result, all};
use driftcheck::internals::suite::{Profile, Suite};

use super::launch::Launch;
use super::session::Session;
use crate::records::FileDigests;

pub struct SessionPool<'a> {
    pub suite: &'a Suite,
    launch: Launch,
    /// By the name of their profile.
    sessions: BTreeMap<String, Session>,
}

impl<'a> SessionPool<'a> {
    pub fn new(suite: &'a Suite, launch: Launch) -> Self {
        Self {
            suite,
            launch,
            sessions: BTreeMap::new(),
        }
    }

    pub fn session(&mut self, profile: &Profile) -> Result<&mut Session> {
        Ok(match self.sessions.entry(profile.name.clone()) {
            Entry::Occupied(started) => started.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(self.launch.build(&self.suite.root, profile)?.start()?)
            }
        })
    }

    /// See [`Session::files`].
    pub fn files(&mut self) -> FileDigests {
        let mut files = FileDigests::default();
        for session in self.sessions.values_mut() {
            files.merge(&session.files());
        }
        files
    }

    /// See [`Session::unchecked`].
    pub fn unchecked(&self) -> Vec<String> {
        self.sessions
            .values()
            .flat_map(Session::unchecked)
            .collect()
    }

    /// Ends every driver. It is an error if one misbehaved after an answer.
    pub fn finish(self) -> Result<()> {
        all(self.sessions.into_values().map(Session::finish)).map(drop)
    }
}
