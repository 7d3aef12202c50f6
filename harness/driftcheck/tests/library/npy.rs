use crate::{Folder, assert_has};

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}")
    );
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn folder(file: &[u8], keys: &str) -> Folder {
    let folder = Folder::with(&[(
        "cases/in/a.toml",
        &format!("[[case]]\nname = 'a'\nop = 'custom.a'\noutputs.y = {{ file = 'x y.npy'{keys} }}"),
    )]);
    folder.write("cases/in/x y.npy", file);
    folder
}

fn read(file: &[u8], keys: &str) -> (Vec<usize>, Vec<f64>) {
    let suite = folder(file, keys).load().unwrap();
    let tensor = suite.cases[0].pins.outputs[0].as_ref().unwrap();
    (tensor.shape().to_vec(), tensor.values().collect())
}

#[test]
fn files_are_read_as_numpy_writes_them() {
    assert_eq!(
        read(&npy("'>i2'", "False", "(2,)", &[1, 0, 0xff, 0xfe]), ""),
        (vec![2], vec![256.0, -2.0])
    );
    assert_eq!(
        read(&npy("'|u1'", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]), ""),
        (vec![2, 3], vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0])
    );
    assert_eq!(
        read(&npy("'<f4'", "False", "()", &1.5_f32.to_le_bytes()), ""),
        (vec![], vec![1.5])
    );
    assert_eq!(
        read(&npy("'<f8'", "False", "(0, 3)", &[]), ""),
        (vec![0, 3], vec![])
    );
    assert_eq!(
        read(
            &npy("'<V2'", "False", "(1,)", &[0x80, 0x3f]),
            ", dtype = 'bf16'"
        ),
        (vec![1], vec![1.0])
    );
}

#[test]
fn bad_files_are_refused() {
    let good = npy("'|i1'", "False", "(2,)", &[1, 9]);
    for (file, keys, cause) in [
        (&good[..good.len() - 1], "", "truncated: 1 of 2 bytes"),
        (&good[..20], "", "truncated"),
        (&good[1..], "", "not a .npy file"),
        (&good, ", dtype = 'f32'", "holds i8, but the case says f32"),
        (&good, ", shape = [1, 2]", "has shape [2]"),
        (&good, ", dtype = 'i4'", "does not fit i4"),
        (
            &npy("'|O'", "False", "(1,)", &[0; 8]),
            "",
            "no dtype of ours",
        ),
        (
            &npy("[('a', '<f4')]", "False", "(1,)", &[0; 4]),
            "",
            "not that of a plain array",
        ),
        (
            &npy("'<f4'", "False", "(1000000, 1000000)", &[]),
            "",
            "limit",
        ),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\x7f", "", "limit"),
    ] {
        assert_has(&folder(file, keys).error(), &["cases/in/a.toml:4:", cause]);
    }
}

#[test]
fn a_one_byte_type_is_never_read_as_another() {
    let file = |descr| npy(descr, "False", "(1,)", &[0x3c]);
    for dtype in ["f8e4m3fn", "f8e5m2", "i4", "u4", "i8", "u8"] {
        for descr in ["'|b1'", "'|S1'"] {
            let error = folder(&file(descr), &format!(", dtype = '{dtype}'")).error();
            assert_has(&error, &["no dtype of ours"]);
        }
    }
    let two_letters = npy("'|S2'", "False", "(1,)", b"ab");
    assert_has(
        &folder(&two_letters, ", dtype = 'bf16'").error(),
        &["no dtype of ours"],
    );

    let e5m2 = file("'<f1'");
    let error = folder(&e5m2, ", dtype = 'f8e4m3fn'").error();
    assert_has(&error, &["holds f8e5m2, but the case says f8e4m3fn"]);
    assert_eq!(read(&e5m2, ", dtype = 'f8e5m2'").1, [1.0]);
    assert_eq!(read(&file("'<V1'"), ", dtype = 'f8e4m3fn'").1, [1.5]);
}
