//! GGUF files that ggml reads, and some that it does not.

use crate::{Folder, assert_has};

fn text(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u64).to_le_bytes(), bytes].concat()
}

fn entry(key: &str, kind: u32, value: &[u8]) -> Vec<u8> {
    [&text(key.as_bytes())[..], &kind.to_le_bytes(), value].concat()
}

fn array(key: &str, kind: u32, count: u64, values: &[u8]) -> Vec<u8> {
    entry(
        key,
        9,
        &[&kind.to_le_bytes()[..], &count.to_le_bytes(), values].concat(),
    )
}

/// The f32 tensor `w`, which starts with -1.5, and a tensor of a type from the future.
fn file(version: u32, metadata: &[Vec<u8>], lengths: &[u64], alignment: usize) -> Vec<u8> {
    let mut file = [*b"GGUF", version.to_le_bytes()].concat();
    file.extend([2, metadata.len() as u64].map(u64::to_le_bytes).concat());
    file.extend(metadata.concat());
    for (name, kind, start) in [(&b"w"[..], 0_u32, 0_u64), (b"new \xff", 999, 256)] {
        file.extend(text(name));
        file.extend((lengths.len() as u32).to_le_bytes());
        file.extend(lengths.iter().flat_map(|length| length.to_le_bytes()));
        file.extend(kind.to_le_bytes());
        file.extend(start.to_le_bytes());
    }
    file.resize(file.len().next_multiple_of(alignment), 0);
    file.extend((-1.5_f32).to_le_bytes());
    file.extend([0; 300]);
    file
}

fn suite(file: &[u8]) -> Folder {
    let case = "[[case]]\nname = 'a'\nop = 'abs'\ninputs.x = { file = 'm.gguf', tensor = 'w' }\n";
    let folder = Folder::with(&[("cases/a.toml", case)]);
    folder.write("cases/m.gguf", file);
    folder
}

#[test]
fn what_ggml_reads_is_read() {
    let tokens = [text(b"a"), text(b"\xe2\x96"), text(b"")].concat();
    let odd_metadata = [
        entry("gpt-oss.Block count", 4, &[1, 0, 0, 0]),
        entry("flag", 7, &[2]),
        entry("name", 8, &text(b"\xff")),
        array("tokenizer.ggml.tokens", 8, 3, &tokens),
        array("empty", 12, 0, &[]),
        array("shorts", 3, 2, &[0; 4]),
    ];
    let aligned = [entry("general.alignment", 4, &256_u32.to_le_bytes())];
    for (file, shape) in [
        (file(2, &[], &[2, 3], 32), &[3, 2][..]),
        (file(3, &odd_metadata, &[2], 32), &[2]),
        (file(3, &aligned, &[2], 256), &[2]),
        (file(3, &[], &[], 32), &[]),
    ] {
        let loaded = suite(&file).load().unwrap();
        let x = &loaded.cases[0].inputs[0];
        assert_eq!((x.shape(), x.value(0)), (shape, -1.5));
    }
}

#[test]
fn what_ggml_refuses_is_refused_with_its_cause() {
    let with = |entry: Vec<u8>| file(3, &[entry], &[2], 32);
    for (file, cause) in [
        (b"PK\x03\x04".to_vec(), "does not start with `GGUF`"),
        (file(1, &[], &[2], 32), "version 1"),
        (file(4, &[], &[2], 32), "version 4"),
        (file(3 << 24, &[], &[2], 32), "big-endian"),
        (file(3, &[], &[1; 5], 32), "5 dimensions"),
        (
            with(array("many", 10, u64::MAX, &[])),
            "ends inside its header",
        ),
        (
            with(array("many", 8, u64::MAX, &[])),
            "ends inside its header",
        ),
        (with(array("nested", 9, 1, &[])), "invalid type 9"),
        (with(entry(&"k".repeat(70_000), 0, &[0])), "over the limit"),
        (
            with(entry("general.alignment", 4, &[0; 4])),
            "not a power of two",
        ),
        (with(entry("general.alignment", 0, &[8])), "not a u32"),
    ] {
        assert_has(&suite(&file).error(), &["cases/a.toml:4", cause]);
    }
}
