//! Parquet gives what the same table gives as CSV. `tests/test_other_writers.py` has the types
//! and codecs of files that pyarrow writes.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::support::{Files, assert_refused, features};

/// A file of an optional number `x` and a label `y`, in row groups of `group_rows`.
pub fn parquet(rows: &[(Option<f64>, &str)], group_rows: usize) -> Vec<u8> {
    let schema = parse_message_type("message m { optional double x; required binary y (STRING); }");
    let mut writer =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default()).unwrap();
    for rows in rows.chunks(group_rows) {
        let mut group = writer.next_row_group().unwrap();
        let numbers: Vec<f64> = rows.iter().filter_map(|row| row.0).collect();
        let levels: Vec<i16> = rows.iter().map(|row| row.0.is_some().into()).collect();
        let labels: Vec<ByteArray> = rows.iter().map(|row| row.1.into()).collect();

        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<DoubleType>()
            .write_batch(&numbers, Some(&levels), None)
            .unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<ByteArrayType>()
            .write_batch(&labels, None, None)
            .unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

const ROWS: [(Option<f64>, &str); 4] = [
    (Some(0.1), "a"),
    (None, "b"),
    (Some(f64::NAN), "a"),
    (Some(-3e20), "b"),
];

#[test]
fn nulls_and_row_groups_give_the_same_as_csv() {
    let files = Files::standardising();
    let (schema, expected) = files
        .table("x,y\n0.1,a\n,b\nNaN,a\n-3e20,b\n", &["y"])
        .unwrap();
    let (found, examples) = files.table(parquet(&ROWS, 3), &["y"]).unwrap();
    assert_eq!((&found, &examples.targets), (&schema, &expected.targets));
    let (rows, ..) = files.later(&schema, parquet(&ROWS, 3)).unwrap();
    assert_eq!(rows, features(&expected));
}

#[test]
fn a_bad_value_is_refused_by_its_row() {
    let rows = [&ROWS[..], &[(Some(f64::INFINITY), "a")]].concat();
    assert_refused(
        Files::new().table(parquet(&rows, 3), &["y"]),
        "row 5, column \"x\": \"inf\" is not a finite",
    );
    assert_refused(Files::new().table(parquet(&[], 3), &["y"]), "data");
}

#[test]
fn a_cut_file_is_refused_and_no_damage_gets_past_as_a_panic() {
    let (files, file) = (Files::new(), parquet(&ROWS, 4));
    for position in 0..file.len() {
        assert!(files.table(&file[..position], &["y"]).is_err());
        let mut damaged = file.clone();
        damaged[position] ^= 1 << (position % 8);
        let _ = files.table(damaged, &["y"]);
    }
}
