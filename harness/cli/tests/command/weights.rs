//! Tensors in GGUF and safetensors files, which are written here byte by byte.

use crate::*;

/// One tensor `w`, of `rows` rows of 32 values. `data` has ggml's type number `kind`.
fn gguf(kind: u32, rows: u64, data: &[u8]) -> Vec<u8> {
    let mut file = b"GGUF".to_vec();
    file.extend(3_u32.to_le_bytes());
    // One tensor, no metadata, and a name of one letter.
    file.extend([1_u64, 0, 1].map(u64::to_le_bytes).concat());
    file.push(b'w');
    file.extend(2_u32.to_le_bytes());
    file.extend([32, rows].map(u64::to_le_bytes).concat());
    file.extend(kind.to_le_bytes());
    file.extend(0_u64.to_le_bytes());
    file.resize(file.len().next_multiple_of(32), 0);
    [&file, data].concat()
}

/// Three q8_0 blocks at the scale 1, with the codes 1, 2 and 3.
fn q8_0_gguf() -> Vec<u8> {
    let block = |code: u8| [&[0, 0x3c][..], &[code; 32]].concat();
    gguf(8, 3, &[1, 2, 3].map(block).concat())
}

/// The f16 tensor `w`, with the rows 1, -2 and -3, 4.
fn safetensors() -> Vec<u8> {
    let header = br#"{"w":{"dtype":"F16","shape":[2,2],"data_offsets":[0,8]}}"#;
    let data = [0x3c00_u16, 0xc000, 0xc200, 0x4400]
        .map(u16::to_le_bytes)
        .concat();
    [&(header.len() as u64).to_le_bytes(), &header[..], &data].concat()
}

/// Evaluates `block_dequantize` on a GGUF file, or `abs` on any other.
fn eval(name: &str, content: &[u8], keys: &str) -> Ran {
    let suite = Suite(tempfile::tempdir().unwrap());
    fs::write(suite.path(name), content).unwrap();
    let op = if name.ends_with(".gguf") {
        "op = 'block_dequantize'\nparams.format = 'q8_0'"
    } else {
        "op = 'abs'"
    };
    suite.write(
        "a.toml",
        &format!("[[case]]\nname = 'w'\ninputs.x = {{ file = '{name}', {keys} }}\n{op}\n"),
    );
    suite.run("eval a.toml")
}

#[test]
fn rows_of_blocks_come_from_gguf() {
    eval("m.gguf", &q8_0_gguf(), "tensor = 'w'").expect(0, &["y: f32 [96] = 1.0 1.0"]);
    eval(
        "m.gguf",
        &q8_0_gguf(),
        "tensor = 'w', first_row = 1, rows = 1",
    )
    .expect(0, &["y: f32 [32] = 2.0 2.0"]);
}

#[test]
fn rows_of_floats_come_from_safetensors_and_can_be_widened() {
    eval("m.safetensors", &safetensors(), "tensor = 'w'")
        .expect(0, &["y: f16 [2, 2] = 1.0 2.0 3.0 4.0"]);
    eval(
        "m.safetensors",
        &safetensors(),
        "tensor = 'w', first_row = 1, dtype = 'f32'",
    )
    .expect(0, &["y: f32 [1, 2] = 3.0 4.0"]);
}

#[test]
fn only_the_chosen_rows_count_against_the_limit() {
    let first_of_many = gguf(8, 1 << 21, &vec![0; 34 << 21]);
    eval("m.gguf", &first_of_many, "tensor = 'w', rows = 1").expect(0, &["y: f32 [32]"]);
    eval("m.gguf", &first_of_many, "tensor = 'w'").expect(2, &["take fewer with `rows`"]);
}

#[test]
fn mistakes_name_the_line_and_the_cause() {
    let (blocks, floats) = (q8_0_gguf(), safetensors());
    let (q4_0, q2_k) = (gguf(2, 1, &[0; 18]), gguf(10, 8, &[0; 84]));
    for (name, content, keys, cause) in [
        ("m.gguf", &blocks[..], "rows = 1", "`tensor` is missing"),
        ("m.gguf", &blocks, "tensor = 'W'", "unknown tensor `W`"),
        (
            "m.gguf",
            &blocks,
            "tensor = 'w', first_row = 2, rows = 2",
            "has 3 rows",
        ),
        (
            "m.gguf",
            &blocks,
            "tensor = 'w', dtype = 'f32'",
            "holds q8_0 blocks",
        ),
        (
            "m.gguf",
            &blocks[..blocks.len() - 1],
            "tensor = 'w'",
            "truncated, inside `w`",
        ),
        (
            "m.safetensors",
            &floats[..floats.len() - 1],
            "tensor = 'w'",
            "truncated, inside `w`",
        ),
        (
            "m.gguf",
            &blocks[..30],
            "tensor = 'w'",
            "not a whole GGUF file",
        ),
        (
            "m.gguf",
            &q4_0,
            "tensor = 'w'",
            "must hold q8_0 blocks, but it holds q4_0",
        ),
        ("m.gguf", &q2_k, "tensor = 'w'", "Q2_K"),
        (
            "m.safetensors",
            &floats,
            "tensor = 'w', shape = [3]",
            "does not fill [3]",
        ),
        (
            "m.safetensors",
            &floats[..20],
            "tensor = 'w'",
            "not a whole safetensors file",
        ),
        (
            "m.safetensors",
            &[0xff; 8],
            "tensor = 'w'",
            "over the limit",
        ),
        (
            "m.bin",
            &floats,
            "tensor = 'w'",
            "only a .gguf or .safetensors file",
        ),
    ] {
        eval(name, content, keys).expect(2, &["a.toml:3: ", cause]);
    }
}
