//! Bad input and bad set-up: what is wrong, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A file, named from the suite's root so that it reads the same inside a container, and a line in
/// it.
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
        (a, b) => {
            let errors = [a.err(), b.err()].into_iter().flatten();
            let problems = errors.flat_map(|error| error.problems).collect();
            Err(Error { problems })
        }
    }
}
