//! The model file: round trips, damage and versions.

use asvrg_io::{FeatureReader, ModelFile, ModelKind, Output, Result};

use crate::support::{Files, assert_refused};

/// Written by asvrg 0.1.0. Never regenerate them: they stand for the files that users already have.
const VERSION_1: &[u8] = include_bytes!("fixtures/mlp-v1.safetensors");
const EVERY_KIND: [(ModelKind, &[u8]); 4] = [
    (ModelKind::Mlp, VERSION_1),
    (
        ModelKind::Linear,
        include_bytes!("fixtures/linear-v1.safetensors"),
    ),
    (ModelKind::Fm, include_bytes!("fixtures/fm-v1.safetensors")),
    (ModelKind::Mf, include_bytes!("fixtures/mf-v1.safetensors")),
];

fn load(bytes: impl AsRef<[u8]>) -> Result<ModelFile> {
    ModelFile::load(&Files::new().write("model", bytes))
}

/// The fixture with some text replaced, and a checksum that is right again.
fn edited(old: &str, new: &str) -> Vec<u8> {
    let mut bytes = VERSION_1[..VERSION_1.len() - 4].to_vec();
    let start = bytes
        .windows(old.len())
        .position(|window| window == old.as_bytes())
        .unwrap();
    bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn predictions(file: &ModelFile) -> Vec<f64> {
    let files = Files::new();
    let rows = files.write(
        "rows",
        "shop,day,width,item\nnorth,2024-03-05,2.5,pen\nnew,2024-01-06,,ink\n",
    );
    let mut reader = FeatureReader::open(&rows, &files.options, &file.schema.input).unwrap();
    let features = reader.next_batch().unwrap().unwrap();
    file.model
        .predict(features.borrowed().unwrap(), None)
        .unwrap()
}

#[test]
fn version_1_files_predict_what_they_always_did() {
    // From the NumPy code in docs/model-format.md.
    let expected: [&[f64]; 4] = [
        &[0.300483, 0.541282, 0.158235, 0.295658, 0.590040, 0.114303],
        &[0.459245, 0.462085, 0.078670, 0.333098, 0.391323, 0.275579],
        &[3.121751, 3.162204],
        &[3.101019, 3.049577],
    ];
    for ((kind, bytes), expected) in EVERY_KIND.into_iter().zip(expected) {
        let file = load(bytes).unwrap();
        let predicted = predictions(&file);
        assert_eq!((file.kind(), predicted.len()), (kind, expected.len()));
        assert!(
            predicted
                .iter()
                .zip(expected)
                .all(|(found, expected)| (found - expected).abs() < 1e-5),
            "{kind:?}: {predicted:?}"
        );
    }
}

#[test]
fn saving_and_loading_changes_nothing() {
    for (_, bytes) in EVERY_KIND {
        let (original, files) = (load(bytes).unwrap(), Files::new());
        let path = original
            .save(&Output::replacing(&files.write("model", ""), &[]).unwrap())
            .unwrap();
        let copy = ModelFile::load(&path).unwrap();
        assert_eq!(predictions(&copy), predictions(&original));
        assert_eq!(
            (copy.schema, copy.training),
            (original.schema, original.training)
        );
    }
}

#[test]
fn a_change_or_a_cut_at_any_byte_is_refused() {
    let files = Files::new();
    for position in 0..VERSION_1.len() {
        let mut flipped = VERSION_1.to_vec();
        flipped[position] ^= 1 << (position % 8);
        assert!(
            ModelFile::load(&files.write("model", flipped)).is_err(),
            "flip at {position}"
        );
        assert_refused(
            ModelFile::load(&files.write("model", &VERSION_1[..position])),
            "cut off",
        );
    }
}

#[test]
fn files_that_this_version_cannot_use_are_refused_by_name() {
    for (old, new, expected) in [
        (
            r#"version\":1"#,
            r#"version\":3"#,
            "format version 3, written by \"asvrg 0.1.0\"",
        ),
        ("mlp", "svm", "unknown variant `svm`"),
        (r#""asvrg":"#, r#""other":"#, "not an asvrg model"),
        (r#"flag\":true"#, r#"flag\":null"#, "cannot use this model"),
        (r#"north"#, r#"zzzzz"#, "does not fit its tensors"),
        (r#"layers\":2"#, r#"layers\":3"#, "layers.2.weight"),
    ] {
        assert_refused(load(edited(old, new)), expected);
    }
}
