//! IDX, NPY and compression.

use std::io::Read;

use asvrg_io::{Array, Examples, Result, Schema, Storage, Values};
use half::f16;

use crate::support::{Files, assert_refused, features, idx, npy, npy_with_header};

/// Reads an array of `rows` rows, with labels to match.
fn read(data: impl AsRef<[u8]>, rows: u32) -> Result<(Schema, Examples)> {
    let labels: Vec<u8> = (0..rows).map(|row| (row % 2) as u8).collect();
    Files::standardising().labelled(data, idx(0x08, &[rows], &labels))
}

fn values(examples: &Examples) -> &Values {
    match examples.features.storage() {
        Storage::Dense(array) => &array.values,
        Storage::Sparse(_) => panic!("an array became sparse"),
    }
}

#[test]
fn every_type_in_both_byte_orders_gives_its_values() {
    macro_rules! check {
        ($code:literal, $idx_code:expr, $values:expr, $expected:expr) => {
            let little = $values.map(|value| value.to_le_bytes()).concat();
            let big = $values.map(|value| value.to_be_bytes()).concat();
            let npys = [
                npy(concat!("<", $code), "(2,)", &little),
                npy(concat!(">", $code), "(2,)", &big),
            ];
            for file in npys
                .into_iter()
                .chain($idx_code.map(|code| idx(code, &[2], &big)))
            {
                assert_eq!(values(&read(file, 2).unwrap().1), &$expected, $code);
            }
        };
    }
    use Values::{F32, F64, U8};
    check!("b1", None, [0_u8, 1], U8(vec![0, 1].into()));
    check!("u1", Some(0x08), [1_u8, 255], U8(vec![1, 255].into()));
    check!(
        "i1",
        Some(0x09),
        [1_i8, -128],
        F32(vec![1.0, -128.0].into())
    );
    check!("u2", None, [1_u16, 65_000], F32(vec![1.0, 65_000.0].into()));
    check!(
        "i2",
        Some(0x0b),
        [1_i16, -300],
        F32(vec![1.0, -300.0].into())
    );
    check!(
        "u4",
        None,
        [1_u32, 4_000_000_001],
        F64(vec![1.0, 4_000_000_001.0].into())
    );
    check!(
        "i4",
        Some(0x0c),
        [1_i32, -16_777_217],
        F64(vec![1.0, -16_777_217.0].into())
    );
    check!(
        "u8",
        None,
        [1_u64, 1 << 63],
        F64(vec![1.0, 2_f64.powi(63)].into())
    );
    check!(
        "i8",
        None,
        [-1_i64, 1_700_000_000_001],
        F64(vec![-1.0, 1_700_000_000_001.0].into())
    );
    check!(
        "f2",
        None,
        [f16::from_f32(0.5), f16::MIN],
        F32(vec![0.5, -65_504.0].into())
    );
    check!(
        "f4",
        Some(0x0d),
        [0.1_f32, -3e30],
        F32(vec![0.1, -3e30].into())
    );
    check!(
        "f8",
        Some(0x0e),
        [0.1_f64, -1e-300],
        F64(vec![0.1, -1e-300].into())
    );
}

#[test]
fn fortran_order_gives_the_rows_that_numpy_sees() {
    // More rows than one band of the transposition. Each value is its own row-major position.
    let mut body = Vec::new();
    for k in 0..3_u16 {
        for j in 0..2 {
            body.extend((0..70).flat_map(|i| (i * 6 + j * 3 + k).to_le_bytes()));
        }
    }
    let file = npy_with_header(
        "{'descr': '<u2', 'fortran_order': True, 'shape': (70, 2, 3), }",
        &body,
    );
    let (schema, examples) = read(file, 70).unwrap();
    assert_eq!(schema.input.features, 6);
    assert_eq!(
        features(&examples),
        (0..420).map(f64::from).collect::<Vec<_>>()
    );
}

#[test]
fn later_npy_versions_and_other_writers_spellings_are_read() {
    let header = r#"{"shape":(2L,1L),"fortran_order":False,"descr":"|u1"}"#;
    let length = (header.len() as u32).to_le_bytes();
    let file = [
        b"\x93NUMPY\x03\x00",
        &length[..],
        header.as_bytes(),
        &[7, 9],
    ]
    .concat();
    assert_eq!(features(&read(file, 2).unwrap().1), [7.0, 9.0]);
}

#[test]
fn an_array_of_many_blocks_is_held_in_exactly_its_own_size() {
    let body: Vec<u8> = (0..1_000_002).map(|index| (index % 251) as u8).collect();
    let (_, examples) = read(idx(0x08, &[2, 500_001], &body), 2).unwrap();
    let Storage::Dense(Array {
        values: Values::U8(values),
        ..
    }) = examples.features.into_storage()
    else {
        panic!("bytes were widened")
    };
    let values = values.into_vec();
    assert!(values == body);
    assert_eq!(values.capacity(), body.len());
}

#[test]
fn only_bytes_in_three_dimensions_are_scaled() {
    let scale = |file| read(file, 2).unwrap().0.input.scale;
    assert_eq!(scale(idx(0x08, &[2, 1, 2], &[0; 4])), 1.0 / 255.0);
    assert_eq!(scale(npy("|u1", "(2, 2)", &[0; 4])), 1.0);
    assert_eq!(scale(npy("|b1", "(2, 1, 2)", &[0; 4])), 1.0);
    assert_eq!(scale(npy("<f4", "(2, 1, 2)", &[0; 16])), 1.0);
}

/// The bytes in gzip, zstd, bzip2 and xz.
fn compressed(bytes: &[u8]) -> [Vec<u8>; 4] {
    fn all(mut encoder: impl Read) -> Vec<u8> {
        let mut packed = Vec::new();
        encoder.read_to_end(&mut packed).unwrap();
        packed
    }
    [
        all(flate2::read::GzEncoder::new(
            bytes,
            flate2::Compression::fast(),
        )),
        zstd::encode_all(bytes, 1).unwrap(),
        all(bzip2::read::BzEncoder::new(
            bytes,
            bzip2::Compression::fast(),
        )),
        all(liblzma::read::XzEncoder::new(bytes, 0)),
    ]
}

#[test]
fn compression_is_recognised_by_content_and_joined_streams_are_read_to_the_end() {
    let file = idx(0x08, &[2, 2], &[1, 2, 3, 4]);
    let (head, tail) = file.split_at(13);
    for (head, tail) in compressed(head).into_iter().zip(compressed(tail)) {
        assert_eq!(
            features(&read([head, tail].concat(), 2).unwrap().1),
            [1.0, 2.0, 3.0, 4.0]
        );
    }
}

#[test]
fn a_file_cut_at_any_byte_is_refused() {
    let plain = [idx(0x0b, &[2, 2], &[1; 8]), npy("<i2", "(2, 2)", &[1; 8])];
    for file in plain.iter().chain(&compressed(&plain[0])) {
        for end in 0..file.len() {
            assert!(read(&file[..end], 2).is_err(), "{:?}", &file[..end]);
        }
    }
}

#[test]
fn a_wrong_gzip_checksum_is_noticed() {
    let [mut gzip, ..] = compressed(&idx(0x08, &[2], &[1, 2]));
    let checksum = gzip.len() - 8;
    gzip[checksum] ^= 1;
    assert_refused(read(gzip, 2), "checksum");
}

#[test]
fn bad_arrays_are_refused_with_expected_against_found() {
    let with_nan = [1.0, 2.0, f32::NAN, 4.0].map(f32::to_le_bytes).concat();
    let records = "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (2,), }";
    for (file, expected) in [
        (Vec::new(), "the file is empty"),
        (
            idx(0x08, &[2, 3], &[0; 5]),
            "promises 6 values (shape [2, 3]), but it holds 5",
        ),
        (idx(0x08, &[2, 3], &[0; 9]), "3 more bytes follow"),
        (idx(0x0e, &[1 << 30, 1 << 20], &[0; 16]), "but it holds 2"),
        (idx(0x08, &[u32::MAX; 3], &[]), "no array has the shape"),
        (
            idx(0x08, &[3], &[0; 3]),
            "expected 3 labels, one for each row of",
        ),
        (npy("<f4", "(0, 3)", &[]), "shape [0, 3]"),
        (npy("<f4", "()", &[0; 4]), "shape []"),
        (npy("<f4", "(2, -1)", &[]), "header is damaged"),
        (
            npy("<f4", "(2, 2)", &with_nan),
            "row 2, column 1: NaN is not a finite number",
        ),
        (npy("|O", "(2,)", &[]), "found Python objects"),
        (npy("<c8", "(2,)", &[0; 16]), "found complex numbers"),
        (npy_with_header(records, &[0; 8]), "found one of records"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
            "claims 4294967295 bytes",
        ),
        (
            b"PK\x03\x04rest".to_vec(),
            "the archive is cut off or damaged",
        ),
    ] {
        assert_refused(read(file, 2), expected);
    }
}
