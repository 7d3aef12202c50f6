//! Changes that need no build: another CPU, or another value of a variable.

use driftcheck::internals::targets::{TRIPLE, architecture};
use itertools::Itertools;

use crate::drivers::Program;
use crate::locate::sides::Sides;

const QEMU_CPU: &str = "QEMU_CPU";
/// For each architecture, qemu's CPUs from the fewest features to the most.
const LADDERS: [(&str, &[&str]); 3] = [
    (
        "aarch64",
        &[
            "cortex-a53",
            "cortex-a76",
            "max,sve=off,sme=off",
            "max,sme=off",
        ],
    ),
    ("armv7", &["cortex-a9,neon=off", "cortex-a9", "cortex-a15"]),
    ("x86_64", &["Nehalem", "SandyBridge", "Haswell"]),
];
/// glibc picks its maths functions by these features, which a real x86 CPU cannot be made to lack.
const GLIBC_WITHOUT_FMA: (&str, &str) = ("GLIBC_TUNABLES", "glibc.cpu.hwcaps=-FMA,-FMA4");

/// A variable, and its new value. With none, it is left out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Setting {
    pub name: String,
    pub value: Option<String>,
}

impl Setting {
    fn new(name: &str, value: &str) -> Self {
        Self {
            name: name.to_string(),
            value: Some(value.to_string()),
        }
    }

    pub fn apply(&self, program: &mut Program) {
        let Some(value) = &self.value else {
            program.env.remove(&self.name);
            return;
        };
        program.env.insert(self.name.clone(), value.clone());
        for words in [&mut program.runner, &mut program.command]
            .into_iter()
            .filter(|_| self.name == QEMU_CPU)
        {
            if let Some(at) = words
                .iter()
                .rposition(|word| word == "-cpu" || word == "--cpu")
            {
                words[at + 1..]
                    .iter_mut()
                    .take(1)
                    .for_each(|cpu| cpu.clone_from(value));
            }
        }
    }
}

/// What to try on `side`, the smallest change first.
pub fn settings(sides: &Sides<'_>, side: usize) -> Vec<Setting> {
    let [ours, theirs] = [side, 1 - side].map(|side| &sides.driver(side).program);
    let [target, their_target] =
        [side, 1 - side].map(|side| &sides.contenders[side].profile.target);
    let mut settings = Vec::new();
    match ours.start_on(target).emulated_cpu(TRIPLE) {
        Some(cpu) => {
            let ladder = LADDERS
                .iter()
                .find(|(name, _)| *name == architecture(target))
                .map_or(&[][..], |(_, ladder)| ladder);
            let rung = ladder
                .iter()
                .position(|known| *known == cpu)
                .unwrap_or(ladder.len());
            let nearest_first = (0..ladder.len())
                .sorted_by_key(|at| at.abs_diff(rung))
                .map(|at| ladder[at]);
            let their_start = theirs.start_on(their_target);
            let their_cpu = their_start
                .emulated_cpu(TRIPLE)
                .filter(|_| target == their_target);
            settings.extend(
                nearest_first
                    .chain(their_cpu)
                    .filter(|&other| other != cpu)
                    .map(|other| Setting::new(QEMU_CPU, other)),
            );
        }
        None if architecture(target) == "x86_64" => {
            settings.push(Setting::new(GLIBC_WITHOUT_FMA.0, GLIBC_WITHOUT_FMA.1))
        }
        None => {}
    }
    let names = ours
        .env
        .keys()
        .chain(theirs.env.keys())
        .filter(|_| target == their_target);
    let differing =
        names.filter(|&name| name != QEMU_CPU && ours.env.get(name) != theirs.env.get(name));
    settings.extend(differing.map(|name| Setting {
        name: name.clone(),
        value: theirs.env.get(name).cloned(),
    }));
    settings.into_iter().unique().collect()
}
