//! From an address in a running process to its file, its symbol and its line of source.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::Loader;
use object::{Object, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};

/// A line in one of these belongs to an intrinsic or to a standard library, and not to the user.
const TOOLCHAIN_FOLDERS: [&str; 6] = [
    "/usr/include/",
    "/include/c++/",
    "/lib/gcc",
    "/lib/clang/",
    "/rustc/",
    "/rustlib/",
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceLine {
    pub file: Rc<Path>,
    pub line: u32,
}

/// Where an instruction is.
#[derive(Clone, Default)]
pub struct Position {
    /// `None` for code that was made at run time.
    pub binary: Option<Rc<Path>>,
    /// As a disassembly of `binary` shows it.
    pub address: u64,
    /// The nearest symbol before it, and how far before.
    pub symbol: Option<(String, u64)>,
    /// Whether that symbol is its own function. A stripped library has only some.
    pub is_in_symbol: bool,
    /// The innermost line that the user wrote.
    pub line: Option<SourceLine>,
    /// Whether it has debug information, all of which is the toolchain's.
    pub is_intrinsic: bool,
}

struct Binary {
    path: Rc<Path>,
    /// Each segment's bytes in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
    /// In the order of their addresses.
    functions: Vec<(Range<u64>, String)>,
    debug_information: Option<Loader>,
}

impl Binary {
    fn read(path: &Path) -> Option<Self> {
        let content = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&content).ok()?;
        let mut functions = Vec::new();
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            if symbol.kind() == SymbolKind::Text && !symbol.is_undefined() {
                // The lowest bit marks Thumb code.
                let start =
                    symbol.address() & !u64::from(file.architecture() == object::Architecture::Arm);
                functions.push((
                    start..start + symbol.size(),
                    symbol.name().unwrap_or_default().to_string(),
                ));
            }
        }
        // Of several names for one function, the last is used, and the shortest is the usual one.
        functions.sort_by_key(|(range, name)| (range.start, std::cmp::Reverse(name.len())));
        let segment = |segment: object::Segment<'_, '_, _>| {
            let (start, size) = segment.file_range();
            (start..start + size, segment.address())
        };
        Some(Self {
            path: path.into(),
            segments: file.segments().map(segment).collect(),
            functions,
            debug_information: file
                .has_debug_symbols()
                .then(|| Loader::new(path).ok())
                .flatten(),
        })
    }

    /// Innermost first.
    fn lines(&self, address: u64, folder: &Path) -> Vec<SourceLine> {
        let mut lines = Vec::new();
        let Some(Ok(mut frames)) = self
            .debug_information
            .as_ref()
            .map(|loader| loader.find_frames(address))
        else {
            return lines;
        };
        while let Ok(Some(frame)) = frames.next() {
            match frame
                .location
                .and_then(|location| location.file.zip(location.line))
            {
                Some((file, line)) => lines.push(SourceLine {
                    file: folder.join(file).into(),
                    line,
                }),
                // A compiler leaves out the line of an instruction that it has made from several.
                None => break,
            }
        }
        lines
    }

    fn position(&self, offset_in_file: u64, folder: &Path) -> Option<Position> {
        let (bytes, start) = self
            .segments
            .iter()
            .find(|(bytes, _)| bytes.contains(&offset_in_file))?;
        let address = start + offset_in_file - bytes.start;
        let before = self
            .functions
            .partition_point(|(range, _)| range.start <= address);
        let nearest = self.functions[..before].last();
        let demangled =
            |name: &String| addr2line::demangle_auto(Cow::from(name), None).into_owned();
        let lines = self.lines(address, folder);
        let line = lines
            .iter()
            .find(|line| !is_of_toolchain(&line.file))
            .cloned();
        Some(Position {
            binary: Some(self.path.clone()),
            address,
            symbol: nearest.map(|(range, name)| (demangled(name), address - range.start)),
            is_in_symbol: nearest.is_some_and(|(range, _)| range.contains(&address)),
            is_intrinsic: line.is_none() && !lines.is_empty(),
            line,
        })
    }
}

fn is_of_toolchain(file: &Path) -> bool {
    let name = file.to_string_lossy();
    TOOLCHAIN_FOLDERS.iter().any(|folder| name.contains(folder))
}

#[derive(Clone)]
struct Mapping {
    addresses: Range<u64>,
    offset_in_file: u64,
    path: PathBuf,
    is_code: bool,
}

impl Mapping {
    /// A line of `/proc/<id>/maps`, if it is of a file.
    fn parse(line: &str) -> Option<Self> {
        let hexadecimal = |text| u64::from_str_radix(text, 16).ok();
        let mut words = line.split(' ');
        let (start, end) = words.next()?.split_once('-')?;
        Some(Self {
            addresses: hexadecimal(start)?..hexadecimal(end)?,
            is_code: words.next()?.contains('x'),
            offset_in_file: hexadecimal(words.next()?)?,
            path: line[line.find('/')?..].into(),
        })
    }
}

/// `base` is where the process has the program's address 0.
fn mappings(id: u32, base: u64) -> io::Result<Vec<Mapping>> {
    let maps = std::fs::read(format!("/proc/{id}/maps"))?;
    let of_program = |mapping: Mapping| {
        let addresses = mapping.addresses.start.checked_sub(base)?..mapping.addresses.end - base;
        Some(Mapping {
            addresses,
            ..mapping
        })
    };
    Ok(String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(Mapping::parse)
        .filter_map(of_program)
        .collect())
}

/// Where `to` has what `from` has at `address`.
fn moved(address: u64, from: &[Mapping], to: &[Mapping]) -> u64 {
    let found = from
        .iter()
        .find(|old| old.addresses.contains(&address))
        .and_then(|old| {
            let is_same = |new: &&Mapping| {
                (&new.path, new.offset_in_file, new.is_code)
                    == (&old.path, old.offset_in_file, old.is_code)
            };
            Some(address - old.addresses.start + to.iter().find(is_same)?.addresses.start)
        });
    found.unwrap_or(address)
}

/// The files that a side's process has mapped.
#[derive(Default)]
pub struct Symbols {
    base: u64,
    /// Where it runs, which is the suite's folder. Relative names of sources start there.
    folder: PathBuf,
    mappings: Vec<Mapping>,
    /// Those of the side's first process. A later one may load its files elsewhere.
    first_mappings: Vec<Mapping>,
    binaries: HashMap<PathBuf, Option<Binary>>,
}

impl Symbols {
    pub fn of_process(id: u32, base: u64) -> io::Result<Self> {
        let mappings = mappings(id, base)?;
        Ok(Self {
            base,
            folder: std::fs::read_link(format!("/proc/{id}/cwd"))?,
            first_mappings: mappings.clone(),
            mappings,
            binaries: HashMap::new(),
        })
    }

    /// Hands what it has read to the process that replaces its own.
    pub fn pass_to(&mut self, id: u32) -> io::Result<Self> {
        let mappings = mappings(id, self.base)?;
        Ok(Self {
            mappings,
            ..std::mem::take(self)
        })
    }

    pub fn first_address(&self, present: u64) -> u64 {
        moved(present, &self.mappings, &self.first_mappings)
    }

    pub fn present_address(&self, first: u64) -> u64 {
        moved(first, &self.first_mappings, &self.mappings)
    }

    pub fn position(&mut self, address: u64) -> Position {
        let mapping = self
            .mappings
            .iter()
            .find(|mapping| mapping.addresses.contains(&address));
        let position = mapping.and_then(|mapping| {
            let binary = self.binaries.entry(mapping.path.clone());
            let binary = binary
                .or_insert_with(|| Binary::read(&mapping.path))
                .as_ref()?;
            binary.position(
                address - mapping.addresses.start + mapping.offset_in_file,
                &self.folder,
            )
        });
        position.unwrap_or(Position {
            address,
            ..Position::default()
        })
    }
}
