//! `import tflite`, on models that the `flatbuffers` crate writes.

mod support;

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};
use serde_json::json;
use support::{Folder, assert_has};

const IMPORT: [&str; 5] = ["import", "tflite", "net.tflite", "--root", "suite"];
const CONV_2D: i32 = 3;
const RESHAPE: i32 = 22;
const HARD_SWISH: i32 = 117;

type Offset = WIPOffset<UnionWIPOffset>;

enum Field {
    Byte(u8),
    Word(i32),
    Points(Offset),
}
use Field::*;

struct Writer(FlatBufferBuilder<'static>);

impl Writer {
    fn table(&mut self, fields: &[(u16, Field)]) -> Offset {
        let start = self.0.start_table();
        for (position, field) in fields {
            let slot = 4 + 2 * position;
            match *field {
                Byte(value) => self.0.push_slot_always(slot, value),
                Word(value) => self.0.push_slot_always(slot, value),
                Points(offset) => self.0.push_slot_always(slot, offset),
            }
        }
        self.0.end_table(start).as_union_value()
    }

    fn list<T: Push + Copy + 'static>(&mut self, items: &[T]) -> Field {
        Points(self.0.create_vector(items).as_union_value())
    }

    fn tensor(&mut self, shape: &[i32], buffer: i32, scale: f32, zero_point: i64) -> Offset {
        const INT8: u8 = 9;
        let fields = [(2, self.list(&[scale])), (3, self.list(&[zero_point]))];
        let quantization = Points(self.table(&fields));
        let fields = [
            (0, self.list(shape)),
            (1, Byte(INT8)),
            (2, Word(buffer)),
            (4, quantization),
        ];
        self.table(&fields)
    }
}

/// Two convolutions that are alike, one with another activation, and two other operators.
fn model(weights: &[u8]) -> Vec<u8> {
    let mut writer = Writer(FlatBufferBuilder::new());
    let tensors = [
        writer.tensor(&[1, 4, 4, 3], 0, 0.5, -3),
        writer.tensor(&[3, 3, 3, 3], 1, 0.01, 0),
        writer.tensor(&[1, 4, 4, 3], 0, 0.25, -128),
    ];
    let operators = [(0, 3), (0, 3), (0, 0), (1, 0), (2, 0)].map(|(code, activation)| {
        let options = Points(writer.table(&[(1, Word(1)), (2, Word(1)), (3, Byte(activation))]));
        let fields = [
            (0, Word(code)),
            (1, writer.list(&[0, 1, -1])),
            (2, writer.list(&[2])),
            (4, options),
        ];
        writer.table(&fields)
    });
    let codes = [CONV_2D, RESHAPE, HARD_SWISH].map(|code| writer.table(&[(3, Word(code))]));
    let data = [(0, writer.list(weights))];
    let buffers = [writer.table(&[]), writer.table(&data)];
    let graph = [(0, writer.list(&tensors)), (3, writer.list(&operators))];
    let graphs = [writer.table(&graph)];
    let fields = [
        (1, writer.list(&codes)),
        (2, writer.list(&graphs)),
        (4, writer.list(&buffers)),
    ];
    let root = writer.table(&fields);
    writer.0.finish(root, Some("TFL3"));
    writer.0.finished_data().to_vec()
}

fn folder_with(model: &[u8]) -> Folder {
    let folder = Folder::empty();
    folder.write("net.tflite", model);
    folder
}

#[test]
fn each_layer_is_imported_folded_or_listed_with_a_reason() {
    let folder = folder_with(&model(&Vec::from_iter(0..81)));
    let told = folder.json(0, &IMPORT);
    let files = [0, 1, 2].map(|layer| told["imported"][layer]["file"].as_str().unwrap());
    assert_eq!(
        files,
        ["0", "0", "2"].map(|layer| format!("cases/tflite/net/{layer}_conv_2d.toml"))
    );
    assert_eq!(
        told["skipped"],
        json!([{ "test": "4_hard_swish", "reason": "no op of ours is HARD_SWISH of i8" }])
    );
    assert_eq!([&told["folded"], &told["without_arithmetic"]], [1, 1]);

    let case = folder.read(&format!("suite/{}", files[0]));
    for part in [
        "like it: 1_conv_2d",
        "activation = \"relu6\"",
        "padding = \"same\"",
        "scale = 0.5, zero_point = -3",
        "0_conv_2d.weights.npy",
    ] {
        assert_has(&case, part);
    }
    let weights =
        std::fs::read(folder.path("suite/cases/tflite/net/0_conv_2d.weights.npy")).unwrap();
    assert!(weights.ends_with(&Vec::from_iter(0..81)));
    folder.driftcheck(0, &IMPORT);
    assert_eq!(folder.json(0, &["bless", "--root", "suite"])["cases"], 2);
}

#[test]
fn a_damaged_model_is_named_and_nothing_is_written() {
    let whole = model(&[1; 81]);
    for (bytes, cause) in [
        (&b"not a model"[..], "not a TFLite model"),
        (&whole[..whole.len() / 2], "truncated"),
        (&model(&[1; 80]), "has 80 bytes, and needs 81"),
    ] {
        let folder = folder_with(bytes);
        let complaint = folder.driftcheck(2, &IMPORT).stderr;
        assert_has(&complaint, "net.tflite: ");
        assert_has(&complaint, cause);
        assert!(!folder.path("suite").exists());
    }
}

#[test]
fn no_wrong_byte_makes_the_reader_panic() {
    let whole = model(&[1; 81]);
    let folder = Folder::empty();
    let refuses = |(at, byte)| {
        let mut damaged = whole.clone();
        damaged[at] = byte;
        folder.write("net.tflite", damaged);
        driftcheck_engine::tflite::import(&folder.path("net.tflite")).is_err()
    };
    let changes = (0..whole.len()).flat_map(|at| [(at, 0), (at, 0xff)]);
    assert!(changes.filter(|&change| refuses(change)).count() > 100);
}
