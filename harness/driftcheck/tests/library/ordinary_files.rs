use crate::{Folder, QUANTIZE, assert_has, case, cases};

#[test]
fn every_spelling_is_the_same_case() {
    let spellings = [
        format!("\u{feff}{}", QUANTIZE.replace('\n', "\r\n")),
        QUANTIZE.replace("op =", "about = 'Reworded.'\nsource = 'Elsewhere'\nop ="),
        QUANTIZE
            .replace("0.5", "5_0e-2")
            .replace("= 3", "= 0b11")
            .replace("0.25, 0.75", "'0x1p-2', 'bits:3f400000'")
            .replace("inf", "'+inf'"),
        QUANTIZE
            .replace("op =", "params.rounding = 'half_even'\nop =")
            .replace("data", "shape = [0x4], data"),
        r#"[[case]]
            op = 'quantize'
            name = 'ties'
            [case.inputs.x]
            data = [
                +0.25, # a tie
                75e-2, -0.25, +inf,
            ]
            "dtype" = 'f32'
            [case.params.output]
            zero_point = +3
            scale = 0.50
            dtype = '''i8'''"#
            .to_string(),
        "case = [{ name = 'ties', op = 'quantize', \
         params.output = { dtype = 'i8', scale = 0.5, zero_point = 3 }, \
         inputs.x.dtype = 'f32', inputs.x.data = [0.25, 0.75, -0.25, inf] }]"
            .to_string(),
    ];
    for toml in spellings {
        assert_eq!(case(&toml).digest(), case(QUANTIZE).digest(), "{toml}");
    }
    assert_eq!(
        case(&QUANTIZE.replace("0.5", "2")).digest(),
        case(&QUANTIZE.replace("0.5", "2.0")).digest()
    );
    assert_ne!(
        case(&QUANTIZE.replace("0.5", "2")).digest(),
        case(QUANTIZE).digest()
    );
}

#[test]
fn nested_data_gives_the_shape() {
    let nested = case(&QUANTIZE.replace("[0.25, 0.75, -0.25, inf]", "[[1, 2, 3], [4, 5, 6]]"));
    assert_eq!(
        nested.digest(),
        case(&QUANTIZE.replace(
            "[0.25, 0.75, -0.25, inf]",
            "[1, 2, 3, 4, 5, 6], shape = [2, 3]"
        ))
        .digest()
    );
}

#[test]
fn a_golden_checked_out_on_windows_is_not_stale() {
    let folder = Folder::with(&[(
        "cases/mes cas/é.toml",
        &QUANTIZE.replace("ties", "à \\\"égalité\\\""),
    )]);
    folder.bless();
    let windows = format!(
        "\u{feff}{}",
        folder.read("golden/mes cas/é.toml").replace('\n', "\r\n")
    );
    folder.write("golden/mes cas/é.toml", &windows);
    assert!(folder.load().unwrap().cases[0].golden().is_ok());
    assert!(folder.bless().is_empty());
    assert_eq!(folder.read("golden/mes cas/é.toml"), windows);
}

#[test]
fn variants_are_named_by_their_values() {
    let toml = r#"[[case]]
        name = "v"
        op = "quantize"
        vary.shape = [[3], [2, 4]]
        vary.type = { signed = { dtype = "i8", zero = -1 }, bytes = { dtype = "u8", zero = 200 } }
        params.output = { dtype = "$type.dtype", scale = 1, zero_point = "$type.zero" }
        inputs.x = { dtype = "f32", shape = "$shape", generate = "ramp" }"#;
    let told = |case: &driftcheck::internals::suite::Case| {
        format!(
            "{} {} {:?}",
            case.id,
            case.outputs[0].zero_point(0),
            case.inputs[0].shape()
        )
    };
    assert_eq!(
        cases(toml).unwrap().iter().map(told).collect::<Vec<_>>(),
        [
            "a::v/shape=3/type=bytes 200 [3]",
            "a::v/shape=3/type=signed -1 [3]",
            "a::v/shape=2_4/type=bytes 200 [2, 4]",
            "a::v/shape=2_4/type=signed -1 [2, 4]",
        ]
    );
}

#[test]
fn a_byte_that_is_not_utf_8_is_refused_with_its_line() {
    let folder = Folder::with(&[]);
    folder.write(
        "cases/a.toml",
        [QUANTIZE.as_bytes(), b"about = '\xb1 1'"].concat(),
    );
    assert_has(&folder.error(), &["cases/a.toml:6:", "0xb1", "UTF-8"]);
}
