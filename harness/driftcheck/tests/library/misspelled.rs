//! A name in a rule, or in a reference to a `vary` table, that matches nothing.

use driftcheck::internals::kernel::Offers;
use driftcheck::internals::trial::{Roster, check_rule_kernels};

use crate::{Folder, QUANTIZE, assert_has, cases};

/// The profiles `a` and `b` inherit a rule with these `keys`, and `c` does not.
fn suite(keys: &str) -> Folder {
    Folder::with(&[
        ("cases/a.toml", QUANTIZE),
        (
            "arch-configs/common.toml",
            &format!("[[tolerance]]\n{keys}\nnan_bits = true\nreason = 'So.'"),
        ),
        (
            "arch-configs/a.toml",
            "target = 'x86_64-a'\nextends = 'common'",
        ),
        (
            "arch-configs/b.toml",
            "target = 'x86_64-b'\nextends = 'common'\nrequire.mine2 = 'abs'",
        ),
        ("arch-configs/c.toml", "target = 'x86_64-c'"),
    ])
}

#[test]
fn each_name_in_a_rule_must_match_something() {
    for (keys, cause) in [
        (
            "cases = ['a::ties', 'a::tise']",
            "`a::tise` matches no case",
        ),
        ("cases = 'b::*'", "`b::*` matches no case"),
        ("profile = 'aa'", "`aa` matches no profile"),
        ("op = 'custom.mine'", "`custom.mine` matches no op"),
        ("op = 'qaunt*'", "`qaunt*` matches no op"),
        ("output = 'Y'", "did you mean `y`?"),
        ("dtype = 'fp*'", "`fp*` matches no dtype"),
    ] {
        assert_has(&suite(keys).error(), &["arch-configs/common.toml:2", cause]);
    }
    let sound =
        "cases = 'a::t*'\nprofile = 'b'\nop = ['exp', 'block_*']\noutput = 'y'\ndtype = 'f*'";
    assert!(suite(sound).load().is_ok());
}

#[test]
fn a_rules_kernel_must_be_offered_or_required_unless_a_profile_that_did_not_run_may_have_it() {
    let mut offers = Offers::default();
    offers.add("mine", "quantize");
    let check = |kernel: &str, profiles_run: usize| {
        let profiles = suite(&format!("kernel = '{kernel}'"))
            .load()
            .unwrap()
            .profiles;
        let roster = |profile| Roster {
            profile,
            offers: &offers,
        };
        let rosters = Vec::from_iter(profiles[..profiles_run].iter().map(roster));
        check_rule_kernels(&profiles, &rosters).map_err(|error| error.to_string())
    };
    for (kernel, profiles_run) in [
        ("mine", 2),
        ("m*", 2),
        ("mine2", 2),
        ("mine2", 1),
        ("neon_dot", 1),
    ] {
        assert_eq!(check(kernel, profiles_run), Ok(()), "{kernel}");
    }
    assert_has(
        &check("neon_dot", 2).unwrap_err(),
        &["`neon_dot` matches no kernel"],
    );
    assert_has(
        &check("mien", 1).unwrap_err(),
        &["did you mean `mine`?", "If b has it"],
    );
}

#[test]
fn every_value_of_a_vary_table_must_have_the_field() {
    let with = |reference: &str| {
        cases(&format!(
            "[[case]]\nname = 'a'\nop = 'custom.a'\nparams.mode = '{reference}'\n\
             vary.kind.one = {{ mode = 'x', extra = 'y' }}\nvary.kind.two = {{ mode = 'z' }}\n\
             outputs.y = {{ dtype = 'f32', data = [1] }}\n"
        ))
    };
    assert_eq!(with("$kind.mode").unwrap().len(), 2);
    for (reference, cause) in [
        ("$kind.mdoe", "did you mean `mode`?"),
        ("$kind.extra", "for kind=two"),
        ("$kind.mode.more", "unknown field `more`"),
    ] {
        assert_has(
            &with(reference).err().unwrap().to_string(),
            &["a.toml:4", cause],
        );
    }
}
