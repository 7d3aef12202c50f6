//! The driver protocol's messages, in both directions. docs/protocol.md describes them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Read, Write};

use driftcheck_core::answer::Answer;
use driftcheck_core::number::parse_dtype;
use driftcheck_core::spec::Spec;
use driftcheck_core::symptom::{ModePart, Side, Symptom};
use driftcheck_core::tensor::{Tensor, element_count};

use super::surrounding::{Placement, Surrounding, USUAL_FILLER};
use super::{Feature, Offers, REFERENCE, Reply, Request, Returns};

const VERSION: &str = "1";
/// A request's header holds every scale, so only the headers that a driver sends are kept short.
const LONGEST_REPLY_HEADER: u64 = 1 << 23;

fn garbage(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

fn excerpt(line: &str) -> String {
    format!("{:?}", line.chars().take(60).collect::<String>())
}

fn read_line(from: &mut io::Take<impl BufRead>) -> io::Result<String> {
    let mut bytes = Vec::new();
    from.read_until(b'\n', &mut bytes)?;
    let line = String::from_utf8_lossy(&bytes);
    match line.strip_suffix('\n') {
        Some(line) => Ok(line.trim_end_matches('\r').to_string()),
        None if from.limit() == 0 => Err(garbage(format!(
            "a header that never ends: {}",
            excerpt(&line)
        ))),
        None => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// The lines up to an empty one.
fn read_header(from: &mut io::Take<impl BufRead>) -> io::Result<Vec<String>> {
    let mut lines = Vec::new();
    loop {
        let line = read_line(from)?;
        if line.is_empty() {
            return Ok(lines);
        }
        lines.push(line);
    }
}

/// A line's first word, and the rest.
fn split(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}

fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
}

#[derive(Clone, Debug, Default)]
pub struct Greeting {
    pub target: Option<String>,
    pub offers: Offers,
    /// How the driver was built, and what it runs on.
    pub facts: BTreeMap<String, String>,
    pub features: BTreeSet<Feature>,
    /// The files that the driver has read so far.
    pub files: Vec<String>,
    /// The id of the process that calls the kernels.
    pub process: Option<u32>,
}

impl Greeting {
    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        // The first newline ends whatever was printed before the protocol had the output to itself.
        writeln!(to, "\ndriftcheck {VERSION}")?;
        if let Some(target) = &self.target {
            writeln!(to, "target {target}")?;
        }
        for (kernel, op) in self.offers.pairs() {
            match kernel {
                REFERENCE => writeln!(to, "reference {op}")?,
                _ => writeln!(to, "kernel {kernel} {op}")?,
            }
        }
        for (key, text) in &self.facts {
            writeln!(to, "fact {key} {}", one_line(text))?;
        }
        if let Some(id) = self.process {
            writeln!(to, "process {id}")?;
        }
        for feature in &self.features {
            writeln!(to, "feature {}", feature.name())?;
        }
        writeln!(to)?;
        to.flush()
    }

    pub fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let from = &mut from.take(LONGEST_REPLY_HEADER);
        // A runner such as ssh may print a banner first.
        loop {
            match split(read_line(from)?.trim_end()) {
                ("driftcheck", VERSION) => break,
                ("driftcheck", other) if other.parse::<u32>().is_ok() => {
                    return Err(garbage(format!(
                        "protocol version {other}, but this driftcheck speaks version {VERSION}"
                    )));
                }
                _ => {}
            }
        }
        let mut greeting = Self::default();
        for line in read_header(from)? {
            greeting.add_line(&line)?;
        }
        Ok(greeting)
    }

    fn add_line(&mut self, line: &str) -> io::Result<()> {
        let (key, rest) = split(line);
        let words: Vec<&str> = rest.split_whitespace().collect();
        match (key, &words[..]) {
            ("target", [target]) => self.target = Some(target.to_string()),
            ("kernel", [kernel, op]) => {
                self.offers.add(kernel, op);
            }
            ("reference", [op]) => {
                self.offers.add(REFERENCE, op);
            }
            ("target" | "kernel", _) => {
                return Err(garbage(format!("the malformed line {}", excerpt(line))));
            }
            ("fact", _) => {
                let (name, text) = split(rest);
                self.facts.insert(name.to_string(), text.to_string());
            }
            ("feature", _) => self.features.extend(Feature::named(rest.trim())),
            ("file", _) => self.files.push(rest.to_string()),
            ("process", [id]) => self.process = id.parse().ok(),
            _ => {}
        }
        Ok(())
    }

    pub fn declares(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}

pub fn write_request(to: &mut impl Write, request: &Request, inputs: &[Tensor]) -> io::Result<()> {
    writeln!(to, "run {} {}", request.kernel, request.op)?;
    for (key, words) in &request.params {
        write!(to, "param {key}")?;
        for word in words {
            write!(to, " {word}")?;
        }
        writeln!(to)?;
    }
    for names in &request.extras {
        writeln!(to, "extra {}", names.join(" "))?;
    }
    for spec in &request.inputs {
        write_spec(to, "input", spec)?;
    }
    for spec in &request.outputs {
        write_spec(to, "output", spec)?;
    }
    if let Some(block) = request.block {
        writeln!(to, "block {block}")?;
    }
    if let Some(filler) = request.filler {
        writeln!(to, "filler {filler}")?;
    }
    if request.is_marked {
        writeln!(to, "mark")?;
    }
    for Surrounding {
        placement,
        around,
        filler,
        threads,
    } in &request.surroundings
    {
        let (place, room) = match placement {
            Placement::Start => ("start", 0),
            Placement::Shifted => ("shifted", 0),
            Placement::End(room) => ("end", *room),
        };
        writeln!(to, "surrounding {place} {room} {around} {filler} {threads}")?;
    }
    writeln!(to)?;
    for input in inputs {
        to.write_all(input.bytes())?;
    }
    to.flush()
}

fn write_spec(to: &mut impl Write, role: &str, spec: &Spec) -> io::Result<()> {
    write!(to, "{role} {} {}", spec.name, spec.dtype)?;
    for length in &spec.shape {
        write!(to, " {length}")?;
    }
    writeln!(to)
}

pub enum Message {
    Run(Request),
    /// One line of JSON, answered by another.
    Sweep(String),
}

pub fn write_sweep(to: &mut impl Write, json: &str) -> io::Result<()> {
    write!(to, "sweep {json}\n\n")?;
    to.flush()
}

fn parse_spec(line: &str, words: &[&str]) -> io::Result<Spec> {
    let malformed = || garbage(excerpt(line));
    let [name, dtype, lengths @ ..] = words else {
        return Err(malformed());
    };
    let mut shape = Vec::new();
    for length in lengths {
        shape.push(length.parse().map_err(|_| malformed())?);
    }
    element_count(&shape).map_err(garbage)?;
    let dtype = parse_dtype(dtype).map_err(garbage)?;
    Ok(Spec::new(name, dtype, &shape))
}

fn parse_surrounding(words: &[&str]) -> Option<Surrounding> {
    let [place, room, around, filler, threads, ..] = words else {
        return None;
    };
    Some(Surrounding {
        placement: match *place {
            "shifted" => Placement::Shifted,
            "end" => Placement::End(room.parse().ok()?),
            _ => Placement::Start,
        },
        around: around.parse().ok()?,
        filler: filler.parse().ok()?,
        threads: threads.parse().ok()?,
    })
}

/// Reads a message's header. Returns `None` at the end of input.
pub(crate) fn read_message(from: &mut impl BufRead) -> io::Result<Option<Message>> {
    if from.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut request = Request::default();
    for line in read_header(&mut from.take(u64::MAX))? {
        let (key, rest) = split(&line);
        let words: Vec<&str> = rest.split(' ').collect();
        match (key, &words[..]) {
            ("sweep", _) => return Ok(Some(Message::Sweep(rest.to_string()))),
            ("run", [kernel, op]) => {
                request.kernel = kernel.to_string();
                request.op = op.to_string();
            }
            ("param", [name, values @ ..]) => {
                let values = values.iter().map(|value| value.to_string());
                request.params.push((name.to_string(), values.collect()));
            }
            ("extra", names) => request
                .extras
                .push(names.iter().map(|name| name.to_string()).collect()),
            ("input", words) => request.inputs.push(parse_spec(&line, words)?),
            ("output", words) => request.outputs.push(parse_spec(&line, words)?),
            ("block", _) => request.block = rest.parse().ok().filter(|&block| block > 0),
            ("filler", _) => request.filler = rest.parse().ok(),
            ("mark", _) => request.is_marked = true,
            ("surrounding", words) => {
                let surrounding =
                    parse_surrounding(words).ok_or_else(|| garbage(excerpt(&line)))?;
                request.surroundings.push(surrounding);
            }
            _ => {}
        }
    }
    Ok(Some(Message::Run(request)))
}

const SIDES: [(&str, Side); 2] = [("before", Side::Before), ("after", Side::After)];
const MODE_PARTS: [(&str, ModePart); 2] = [
    ("rounding", ModePart::Rounding),
    ("flushing", ModePart::Flushing),
];

fn word_for<T: PartialEq>(table: &[(&'static str, T)], value: &T) -> &'static str {
    let row = table.iter().find(|(_, known)| known == value);
    row.expect("each has a word").0
}

fn meaning_of<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    Some(table.iter().find(|(known, _)| *known == word)?.1)
}

fn write_breach(to: &mut impl Write, breach: &Symptom) -> io::Result<()> {
    match breach {
        Symptom::ReadsOutside { tensor, side, .. } => {
            writeln!(to, "breach read {tensor} {}", word_for(&SIDES, side))
        }
        Symptom::WritesOutside { tensor, side } => {
            writeln!(to, "breach write {tensor} {}", word_for(&SIDES, side))
        }
        Symptom::ChangesInput { tensor } => writeln!(to, "breach write {tensor} inside"),
        Symptom::LeavesMode(part) => writeln!(to, "breach mode {}", word_for(&MODE_PARTS, part)),
        _ => unreachable!("one call shows no other symptom"),
    }
}

fn parse_breach(words: &str) -> Option<Symptom> {
    Some(match Vec::from_iter(words.split_whitespace())[..] {
        ["read", tensor, side] => Symptom::ReadsOutside {
            tensor: tensor.into(),
            side: meaning_of(&SIDES, side)?,
            room: None,
        },
        ["write", tensor, "inside"] => Symptom::ChangesInput {
            tensor: tensor.into(),
        },
        ["write", tensor, side] => Symptom::WritesOutside {
            tensor: tensor.into(),
            side: meaning_of(&SIDES, side)?,
        },
        ["mode", part] => Symptom::LeavesMode(meaning_of(&MODE_PARTS, part)?),
        _ => return None,
    })
}

/// With no `reply`, it is the same as the request's first.
pub(crate) fn write_reply(
    to: &mut impl Write,
    reply: Option<&Reply>,
    breaches: &[Symptom],
) -> io::Result<()> {
    match reply {
        None => writeln!(to, "same")?,
        Some(Reply::Answer(Answer::Outputs(_))) => writeln!(to, "ok")?,
        Some(Reply::Answer(Answer::Refused(kind))) => writeln!(to, "refused {}", one_line(kind))?,
        Some(Reply::Unsupported(why)) => writeln!(to, "unsupported {}", one_line(why))?,
        Some(Reply::Error(why) | Reply::Crashed(why) | Reply::TimedOut(why)) => {
            writeln!(to, "error {}", one_line(why))?
        }
    }
    breaches
        .iter()
        .try_for_each(|breach| write_breach(to, breach))?;
    writeln!(to)?;
    for output in reply
        .and_then(Reply::answer)
        .map_or(&[][..], Answer::tensors)
    {
        to.write_all(output.bytes())?;
    }
    to.flush()
}

/// Reads every reply to `request`, and adds the paths of their `file` lines to `files`. `on_reply`
/// is called after each.
pub fn read_returns<R: BufRead>(
    from: &mut R,
    request: &Request,
    files: &mut Vec<String>,
    on_reply: impl Fn(&mut R),
) -> io::Result<Returns> {
    let (mut replies, mut breaches) = (Vec::new(), Vec::new());
    while replies.len() < request.surroundings.len().max(1) {
        let header = read_header(&mut from.take(LONGEST_REPLY_HEADER))?;
        for line in &header {
            match split(line) {
                ("file", path) => files.push(path.to_string()),
                ("breach", words) => {
                    let malformed = || garbage(format!("the malformed line {}", excerpt(line)));
                    breaches.push(parse_breach(words).ok_or_else(malformed)?);
                }
                _ => {}
            }
        }
        let status = status_line(&header, replies.is_empty())?;
        replies.push(match status {
            ("same", _) => None,
            ("ok", _) => Some(read_outputs(from, request)?),
            ("refused", kind) => Some(Reply::Answer(Answer::Refused(kind.to_string()))),
            ("unsupported", why) => Some(Reply::Unsupported(why.to_string())),
            (_, why) => Some(Reply::Error(why.to_string())),
        });
        on_reply(from);
        if !matches!(status, ("ok" | "same", _)) {
            break;
        }
    }
    let first = replies.remove(0).expect("the first reply is never `same`");
    Ok(Returns {
        first,
        others: replies,
        breaches,
    })
}

/// The first word of the line that says how a call ended, and the rest of that line.
fn status_line(header: &[String], is_first: bool) -> io::Result<(&str, &str)> {
    let misplaced = |line: &str| garbage(format!("{} where a reply should start", excerpt(line)));
    for line in header {
        match split(line.trim_end()) {
            status @ (("ok", "") | ("refused" | "unsupported" | "error", _)) => return Ok(status),
            status @ ("same", "") if !is_first => return Ok(status),
            // An unknown line is skipped, but raw bytes that happen to end in a newline are not a
            // line.
            _ if !is_text(line) => return Err(misplaced(line)),
            _ => {}
        }
    }
    Err(misplaced(header.first().map_or("", String::as_str)))
}

fn is_text(line: &str) -> bool {
    let is_raw = |c: char| match c {
        '\t' | '\r' | '\x1b' => false,
        _ => c.is_control() || c == char::REPLACEMENT_CHARACTER,
    };
    !line.contains(is_raw)
}

fn read_outputs(from: &mut impl Read, request: &Request) -> io::Result<Reply> {
    let mut outputs = request.outputs_filled_with(USUAL_FILLER);
    for output in &mut outputs {
        from.read_exact(output.bytes_mut())?;
    }
    Ok(Reply::of_outputs(&request.outputs, outputs))
}

pub fn read_sweep_reply(from: &mut impl BufRead) -> io::Result<String> {
    match read_message(from)? {
        Some(Message::Sweep(json)) => Ok(json),
        Some(Message::Run(_)) => Err(garbage("something other than a sweep's result")),
        None => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

#[cfg(test)]
mod tests {
    use driftcheck_core::number::DType;
    use proptest::prelude::*;

    use super::*;

    fn reply_to_two_bytes(mut bytes: &[u8]) -> io::Result<Reply> {
        read_returns(
            &mut bytes,
            &Request {
                outputs: vec![Spec::new("y", DType::U8, &[2])],
                ..Request::default()
            },
            &mut Vec::new(),
            |_| (),
        )
        .map(Returns::into_reply)
    }

    #[test]
    fn unknown_header_lines_are_skipped() {
        let reply = reply_to_two_bytes(b"took 3 ms\r\nok\r\nmore\n\n\n\x07").unwrap();
        assert_eq!(reply.answer().unwrap().tensors()[0].bytes(), [b'\n', 7]);
        let greeting =
            Greeting::read(&mut &b"Welcome\n\ndriftcheck 1\nnew thing\nkernel a abs\n\n"[..])
                .unwrap();
        assert!(greeting.offers.has("a", "abs"));
    }

    #[test]
    fn garbage_and_short_replies_are_errors() {
        let kind = |bytes: &[u8]| reply_to_two_bytes(bytes).unwrap_err().kind();
        assert_eq!(kind(b"okay\n\n12"), io::ErrorKind::InvalidData);
        assert_eq!(kind(b"\x07\nok\n\n12"), io::ErrorKind::InvalidData);
        assert_eq!(kind(b"\n"), io::ErrorKind::InvalidData);
        assert_eq!(kind(&vec![0xff; 2 << 23]), io::ErrorKind::InvalidData);
        assert_eq!(kind(b"ok\n\n1"), io::ErrorKind::UnexpectedEof);
        assert!(
            Greeting::read(&mut &b"driftcheck 2\n\n"[..])
                .unwrap_err()
                .to_string()
                .contains("version 2")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_whole_reply_gives_outputs(text in "((ok|error|refused|.{0,4}) ?.{0,3}\r?\n{0,2}){0,4}") {
            if let Ok(Reply::Answer(Answer::Outputs(outputs))) = reply_to_two_bytes(text.as_bytes()) {
                prop_assert!(text.contains("ok") && text.as_bytes().windows(2).any(|pair| pair == outputs[0].bytes()));
            }
        }
    }
}
