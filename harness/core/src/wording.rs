//! Phrases that many messages share.

/// With more known names than this, a message offers the nearest one instead of listing them.
const MOST_LISTED: usize = 24;

/// Says that `name` is not a known `kind`, and offers the nearest name that is.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let distance = |candidate: &str| {
        strsim::damerau_levenshtein(&name.to_lowercase(), &candidate.to_lowercase())
    };
    let starts_differently = |candidate: &str| name.chars().next() != candidate.chars().next();
    let nearest = known
        .iter()
        .min_by_key(|candidate| (distance(candidate), starts_differently(candidate)));

    let longest_typo = 2.max(name.len() / 3);
    let hint = match nearest {
        None => "there are none".to_string(),
        Some(nearest) if distance(nearest) <= longest_typo || known.len() > MOST_LISTED => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) => format!("expected one of {}", known.join(", ")),
    };
    format!("unknown {kind} `{name}`; {hint}")
}

/// "1 case", "2 cases".
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    let plural = if number == "1" { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// "11,220".
pub fn with_commas(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", with_commas(number / 1000), number % 1000)
    }
}

/// Joins the clauses of a sentence, as in "a, b, and c".
pub fn clauses(parts: &[String]) -> String {
    match parts {
        [others @ .., last] if !others.is_empty() => format!("{}, and {last}", others.join(", ")),
        _ => parts.concat(),
    }
}

/// Whether `name` can stand as one word in the driver protocol.
pub fn is_word(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || c.is_control())
}
