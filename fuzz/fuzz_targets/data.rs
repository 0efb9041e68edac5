//! Any bytes as a training file, and then as a file to predict for and to convert.
#![no_main]

use asvrg_io::{
    DataSource, Encoding, FeatureReader, ModelKind, Output, ReadOptions, TrainingChoices, convert,
    read_training,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The product catches the parquet crate's panics, on which the fuzzer's hook would abort. One
    // that gets out is still a crash.
    drop(std::panic::take_hook());
    let file = tempfile::NamedTempFile::new().unwrap();
    let is_converted = bytes.starts_with(b"\x93ASVRG");
    match bytes.split_last_chunk::<4>().filter(|_| is_converted) {
        // With the checksum mended, a mutation reaches the checks behind it.
        Some((body, _)) => {
            std::fs::write(&file, [body, &crc32fast::hash(body).to_le_bytes()].concat())
        }
        None => std::fs::write(&file, bytes),
    }
    .unwrap();
    let (path, options) = (
        file.path(),
        &ReadOptions {
            threads: Some(1),
            ..ReadOptions::default()
        },
    );
    let (named, numbered) = (["y".to_owned()], ["1".to_owned()]);
    let uses = [
        (None, &named[..], None),
        (None, &numbered[..], None),
        (None, &[][..], None),
        (None, &[][..], Some(ModelKind::Mf)),
        (Some(path), &[][..], None),
    ];
    // Chosen by the content and not by a prefix, so that any data file can be a seed.
    let (labels, targets, model) = uses[crc32fast::hash(bytes) as usize % uses.len()];
    let source = DataSource {
        path,
        labels,
        targets,
        options,
    };
    let choices = TrainingChoices {
        model,
        ..TrainingChoices::default()
    };
    if let Ok((schema, examples)) = read_training(&source, &choices) {
        // What a parser hands over, the library must accept as rows.
        assert!(examples.features.borrowed().is_ok() || examples.features.is_paged());
        let _ = examples.dataset(&schema.target);
        let output = Output::replacing("/dev/null".as_ref(), &[]).unwrap();
        let _ = convert(&source, Encoding::Learn(&choices), &output);
        if let Ok(mut reader) = FeatureReader::open(path, options, &schema.input) {
            while let Ok(Some(_)) = reader.next_batch() {}
        }
    }
});
