//! The last result of `locate` for each case and pair of sides, kept for `report`.

use std::path::Path;

use driftcheck::internals::error::{Error, Result, all};
use driftcheck::internals::files::Lock;
use driftcheck::internals::suite::Suite;
use driftcheck_core::digest::Digest;
use serde::{Deserialize, Serialize};

use super::located::Located;
use crate::records::format::{FORMAT, files, read_versioned};
use crate::records::{FileDigests, is_same_profile};

const FOLDER: &str = "places";
const SUFFIX: &str = ".places.json";

#[derive(Serialize, Deserialize)]
pub struct StoredPlaces {
    format: u32,
    pub located: Located,
    case_digest: String,
    profile_digests: [String; 2],
    /// What the drivers were built from, and what they used.
    files: FileDigests,
}

impl StoredPlaces {
    pub(super) fn new(
        located: Located,
        case_digest: String,
        profile_digests: [String; 2],
        files: FileDigests,
    ) -> Self {
        Self {
            format: FORMAT,
            located,
            case_digest,
            profile_digests,
            files,
        }
    }

    /// `records` is the folder of records.
    pub(super) fn save(&self, records: &Path) -> Result<()> {
        let sides = self.located.sides.iter();
        let subject = sides.fold(
            Digest::default().with(&self.located.case),
            |digest, side| digest.with(&side.profile).with(&side.kernel),
        );
        let (folder, json) = (records.join(FOLDER), serde_json::to_vec(self));
        Lock::folder(&folder)?.write(
            &folder.join(subject.finish() + SUFFIX),
            json.map_err(Error::new)?,
        )
    }

    pub fn read_all(records: &Path) -> Result<Vec<Self>> {
        let paths = files(&records.join(FOLDER), SUFFIX)?;
        all(paths.iter().map(|path| read_versioned(path)))
    }

    /// What has changed since it was found, if anything has.
    pub fn change(&self, suite: &Suite) -> Option<String> {
        if !suite
            .case(&self.located.case)
            .is_ok_and(|case| case.digest() == self.case_digest)
        {
            return Some("the case".to_string());
        }
        for (side, digest) in self.located.sides.iter().zip(&self.profile_digests) {
            if !suite
                .profile(&side.profile)
                .is_ok_and(|profile| is_same_profile(digest, profile))
            {
                return Some(format!("the profile {}", side.profile));
            }
        }
        self.files.first_changed(&suite.root).map(String::from)
    }
}
