//! Bad input and bad set-up: what is wrong, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A file, named from the suite's root so that it reads the same inside a container, and a line in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

impl Place {
    pub fn file(file: impl fmt::Display) -> Self {
        Self {
            file: file.to_string(),
            line: None,
        }
    }

    pub fn error(&self, cause: impl fmt::Display) -> Error {
        Error {
            problems: vec![Problem {
                place: Some(self.clone()),
                cause: cause.to_string(),
            }],
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Problem {
    #[serde(flatten)]
    pub place: Option<Place>,
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// One or more problems, so that every bad file is reported in one go.
#[derive(Clone, Debug)]
pub struct Error {
    pub problems: Vec<Problem>,
}

impl Error {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self {
            problems: vec![Problem {
                place: None,
                cause: cause.to_string(),
            }],
        }
    }

    pub fn map_cause(mut self, reword: impl Fn(&str) -> String) -> Self {
        for problem in &mut self.problems {
            problem.cause = reword(&problem.cause);
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<String> = self
            .problems
            .iter()
            .map(|problem| format!("error: {problem}"))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

/// Every value, or every distinct problem.
pub fn all<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => problems.extend(error.problems),
        }
    }
    let mut seen = std::collections::HashSet::new();
    problems.retain(|problem| seen.insert(problem.clone()));
    if problems.is_empty() {
        Ok(values)
    } else {
        Err(Error { problems })
    }
}

/// Both values, or the problems of both.
pub fn both<A, B>(a: Result<A>, b: Result<B>) -> Result<(A, B)> {
    match (a, b) {
        (Ok(a), Ok(b)) => Ok((a, b)),
        (a, b) => Err(Error {
            problems: a
                .err()
                .into_iter()
                .chain(b.err())
                .flat_map(|e| e.problems)
                .collect(),
        }),
    }
}

/// Says that `name` is not a known `kind`, and offers the nearest name that is.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 24;
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |candidate: &str| {
        strsim::damerau_levenshtein(&name.to_lowercase(), &candidate.to_lowercase())
    };
    let nearest = known.iter().min_by_key(|candidate| {
        (
            distance(candidate),
            name.chars().next() != candidate.chars().next(),
        )
    });
    let hint = match nearest {
        None => "there are none".to_string(),
        Some(nearest) if distance(nearest) <= 2.max(name.len() / 3) || known.len() > LISTED => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) => format!("expected one of {}", known.join(", ")),
    };
    format!("unknown {kind} `{name}`; {hint}")
}

/// "1 case", "2 cases".
pub fn count(number: impl fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}
