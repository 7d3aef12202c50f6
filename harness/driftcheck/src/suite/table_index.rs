//! Where each `[[case]]` table of a large file lies, so that one case can be read without parsing
//! the rest.
//!
//! An index is only a cache. It is ignored unless it is whole and its file is provably unchanged,
//! and nothing is lost if it cannot be written. Its first line is a checksum of the rest, and its
//! second is the file's stamp. Each further line is a case's name, a tab and where its table lies;
//! or just an id that looks like a glob.

use std::fmt::Write;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use driftcheck_core::digest::Digest;

use crate::document::{Source, TableSpan};

const FOLDER: &str = "target/driftcheck-index";
/// A smaller file is parsed in about the time that a process takes to start.
const INDEXED_FROM_BYTES: u64 = 64 << 10;
/// A file could change again within one tick of its file system's clock, and keep its stamp. So it
/// is indexed only once it is older than a tick, which is a few milliseconds where times have a
/// fraction and up to two seconds elsewhere.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(3);

/// Some tables of a file, and the ids in all of it that look like globs.
pub struct Excerpt {
    pub source: Source,
    pub glob_like_ids: Vec<String>,
}

/// A file that is large enough to index, as it was when it was opened.
pub struct LargeFile {
    /// Its path from the suite's root.
    name: String,
    path: PathBuf,
    file: File,
    stamp: String,
    is_settled: bool,
    index: PathBuf,
}

impl LargeFile {
    /// `None` if the file is small, or cannot be opened.
    pub fn open(root: &Path, name: &Path) -> Option<Self> {
        let path = root.join(name);
        let file = File::open(&path).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.len() < INDEXED_FROM_BYTES {
            return None;
        }
        let name = name.display().to_string();
        let index_name = Digest::default().with(&name).finish();
        Some(Self {
            index: root.join(FOLDER).join(index_name),
            name,
            path,
            file,
            stamp: stamp(&metadata),
            is_settled: is_settled(&metadata),
        })
    }

    /// The tables whose names are `wanted`. `None` if there is no index that can be trusted.
    pub fn excerpt(&self, wanted: impl Fn(&str) -> bool) -> Option<Excerpt> {
        let index = fs::read_to_string(&self.index).ok()?;
        let (checksum, body) = index.split_once('\n')?;
        let (stamp, entries) = body.split_once('\n')?;
        if stamp != self.stamp || checksum != Digest::default().with(body).finish() {
            return None;
        }
        let mut tables = Vec::new();
        let mut glob_like_ids = Vec::new();
        for entry in entries.split_terminator('\n') {
            match entry.split_once('\t') {
                Some((name, position)) if wanted(name) => tables.push(self.read_table(position)?),
                Some(_) => {}
                None => glob_like_ids.push(entry.to_string()),
            }
        }
        self.is_unchanged().then(|| Excerpt {
            source: Source::of_tables(&self.name, "case", &tables),
            glob_like_ids,
        })
    }

    /// A table's first line and its text. `position` has that line, and the table's first byte and
    /// length.
    fn read_table(&self, position: &str) -> Option<(usize, String)> {
        let mut numbers = position.split(' ').map(|word| word.parse::<usize>().ok());
        let line = numbers.next()??;
        let start = numbers.next()??;
        let mut bytes = vec![0; numbers.next()??];
        self.file.read_exact_at(&mut bytes, start as u64).ok()?;
        Some((line, String::from_utf8(bytes).ok()?))
    }

    /// `source` is the whole file, read since it was opened and found to have no mistakes.
    pub fn write_index(&self, source: &Source, glob_like_ids: &[String]) {
        let draft = self.index.with_extension(std::process::id().to_string());
        let write = || {
            fs::create_dir_all(self.index.parent()?).ok()?;
            // Making the draft first saves parsing the file again where nothing can be written.
            let file = File::create(&draft).ok()?;
            let text = self.index_text(&source.table_spans("case").ok()?, glob_like_ids)?;
            file.write_all_at(text.as_bytes(), 0).ok()?;
            fs::rename(&draft, &self.index).ok()
        };
        if self.is_settled && self.is_unchanged() && write().is_none() {
            let _ = fs::remove_file(&draft);
        }
    }

    fn index_text(&self, tables: &[TableSpan], glob_like_ids: &[String]) -> Option<String> {
        let mut body = format!("{}\n", self.stamp);
        for TableSpan { name, line, bytes } in tables {
            if name.contains(char::is_control) {
                return None;
            }
            writeln!(body, "{name}\t{line} {} {}", bytes.start, bytes.len()).ok()?;
        }
        for name in glob_like_ids {
            writeln!(body, "{name}").ok()?;
        }
        let checksum = Digest::default().with(&body).finish();
        Some(format!("{checksum}\n{body}"))
    }

    fn is_unchanged(&self) -> bool {
        self.path
            .metadata()
            .is_ok_and(|now| stamp(&now) == self.stamp)
    }
}

/// Changes whenever the file does. Unlike the time of modification, the time of change cannot be
/// set back.
fn stamp(file: &Metadata) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let modified = (file.mtime(), file.mtime_nsec());
    let changed = (file.ctime(), file.ctime_nsec());
    format!(
        "{version} {} {} {modified:?} {changed:?}",
        file.ino(),
        file.len()
    )
}

fn is_settled(file: &Metadata) -> bool {
    let tick = match file.ctime_nsec() {
        0 => COARSE_TICK,
        _ => FINE_TICK,
    };
    let changed = UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    SystemTime::now() > changed + tick
}
