//! Finding the files that a driver's answers depend on.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::program::Program;
use crate::records::{FileDigests, is_made_folder};

/// Looking at a process costs more than a small trial does.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The files of one driver, across all of its processes.
pub struct UsedFiles {
    pub digests: FileDigests,
    root: PathBuf,
    started: SystemTime,
    last_look: Instant,
    mapped: HashSet<PathBuf>,
    /// Each kernel and op that has been called.
    called: BTreeSet<(String, String)>,
}

impl UsedFiles {
    /// Starts with the program's sources, and the files that its runner, command and `env` name.
    pub fn of(program: &Program) -> Self {
        let mut digests = FileDigests::named_by(&program.sources, &program.folder);
        let words = program.words().chain(program.env.values());
        digests.add(possible_paths(words), &program.folder);
        Self {
            digests,
            root: program.folder.clone(),
            started: SystemTime::now(),
            last_look: Instant::now(),
            mapped: HashSet::new(),
            called: BTreeSet::new(),
        }
    }

    /// Adds the files of a driver's `file` lines. One that was written since it started is its own work, not its input.
    pub fn add_named(&mut self, names: &[String]) {
        let is_input = |name: &&String| {
            self.root.join(name).metadata().is_ok_and(|file| {
                let written = Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
                UNIX_EPOCH + written <= self.started
            })
        };
        if !names.is_empty() {
            self.digests.add(names.iter().filter(is_input), &self.root);
        }
    }

    /// For a driver that does not name its modules: any file like its script, in or below that script's folder, may be
    /// one of them.
    pub fn add_scripts_near(&mut self, command: &[String]) {
        for script in possible_paths(command).map(Path::new) {
            let (path, extension) = (self.root.join(script), script.extension());
            if script.is_relative() && extension.is_some() && path.is_file() {
                let mut files = path.parent().map(files_below).unwrap_or_default();
                files.retain(|file| file.extension() == extension);
                self.digests.add(files, &self.root);
            }
        }
    }

    /// Whether it is time to look at the process again, now that it has answered for `kernel` and `op`. A library is
    /// most often loaded by the first such call.
    pub fn is_due_after(&mut self, kernel: &str, op: &str) -> bool {
        self.called.insert((kernel.to_string(), op.to_string()))
            || self.last_look.elapsed() > LOOK_EVERY
    }

    /// Adds what the process `id` and its descendants have mapped: programs, shared libraries and mapped weights. qemu
    /// maps its guest's files as its own, so those are among them.
    pub fn look_at(&mut self, id: u32) {
        let mut new = mapped_files(id);
        new.retain(|path| self.mapped.insert(path.clone()));
        if !new.is_empty() {
            self.digests.add(links_to(&new), &self.root);
            self.digests.add(new, &self.root);
        }
        self.last_look = Instant::now();
    }
}

/// Each word, and its parts, as in `sh -c "cc driver.c"`, `--weights=a.bin` or a list of paths.
pub fn possible_paths<'a>(
    words: impl IntoIterator<Item = &'a String>,
) -> impl Iterator<Item = &'a str> {
    words.into_iter().flat_map(|word| {
        let parts = word.split([' ', '=', ':', ';', '"', '\'']);
        parts.chain([word.as_str()])
    })
}

fn mapped_files(id: u32) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut processes = vec![id.to_string()];
    while let Some(id) = processes.pop() {
        let process = Path::new("/proc").join(id);
        let maps = fs::read(process.join("maps")).unwrap_or_default();
        for line in String::from_utf8_lossy(&maps).lines() {
            let is_written = line.contains(" rw-s ");
            if let Some(start) = line.find('/').filter(|_| !is_written) {
                files.push(PathBuf::from(&line[start..]));
            }
        }
        for thread in entries(&process.join("task")) {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            processes.extend(children.split_whitespace().map(String::from));
        }
    }
    files
}

/// The links beside `files` that lead to them. An upgrade may leave `libk.so.1.0` alone, and only move `libk.so.1`.
fn links_to(files: &[PathBuf]) -> Vec<PathBuf> {
    let family = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        Some(path.with_file_name(name.split(['.', '-', '_']).next()?))
    };
    let families: HashSet<PathBuf> = files.iter().filter_map(|file| family(file)).collect();
    let folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    let siblings = folders.into_iter().flat_map(entries);
    siblings
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
        .map(|entry| entry.path())
        .filter(|link| family(link).is_some_and(|name| families.contains(&name)))
        .filter(|link| link.canonicalize().is_ok_and(|file| files.contains(&file)))
        .collect()
}

/// Leaves out what is hidden, built or installed.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in entries(folder) {
        let name = entry.file_name();
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.push(entry.path());
        } else if !is_made_folder(&name) && !name.to_string_lossy().starts_with('.') {
            files.extend(files_below(&entry.path()));
        }
    }
    files
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
