//! The first page of `--help`, which groups the commands by what the user wants to do.

use crate::terminal::{BOLD, paint};

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start", &["init", "doctor", "import"]),
    ("Test kernels", &["run", "bless", "sweep"]),
    ("Test a model", &["trace"]),
    (
        "Find out why results differ",
        &["diff", "explain", "shrink", "locate", "probe", "eval"],
    ),
    ("Decide what may differ", &["propose", "audit"]),
    ("Share and set up", &["report", "completions"]),
];

/// clap has no headings for subcommands, so the list goes into its template.
pub fn grouped(command: clap::Command) -> clap::Command {
    let heading = |text: &str| paint(BOLD.underline(), format_args!("{text}:"));
    let mut list = String::new();
    for (title, names) in GROUPS {
        list += &format!("{}\n", heading(title));
        for name in names {
            let about = command
                .find_subcommand(name)
                .and_then(clap::Command::get_about);
            let about = about.expect("each group lists commands that say what they do");
            list += &format!("  {} {about}\n", paint(BOLD, format_args!("{name:12}")));
        }
        list += "\n";
    }
    let options = heading("Options");
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let command = crate::Cli::command();
        let shown = command.get_subcommands().filter(|own| !own.is_hide_set());
        let listed = GROUPS.iter().flat_map(|(_, names)| *names).copied();
        itertools::assert_equal(shown.map(clap::Command::get_name).sorted(), listed.sorted());
    }
}
