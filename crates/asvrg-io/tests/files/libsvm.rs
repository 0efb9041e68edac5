//! LIBSVM as programs write it.

use asvrg_io::{TargetValues, TextFormat};

use crate::support::{Files, assert_refused, features, npy};

const CLEAN: &str = "+1 1:0.5 3:2\n-1\n+1 2:-4\n";
const ROWS: [f64; 9] = [0.5, 0.0, 2.0, 0.0, 0.0, 0.0, 0.0, -4.0, 0.0];

#[test]
fn spellings_give_the_same_rows() {
    for contents in [
        CLEAN.to_owned(),
        CLEAN.replace(' ', "\t"),
        CLEAN.replace(' ', "  ").replace('\n', " \n "),
        CLEAN.replace('\n', "\r\n\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "# 7:7\n"),
        CLEAN.replace("+1 ", "+1 qid:9 "),
        CLEAN.replace("1:0.5 3:2", "3:2e0 1:.5"),
        CLEAN.replace("+1 2", "1.0 2").trim_end().to_owned(),
        format!("\u{feff}# Made by dump_svmlight_file, café\n#\n{CLEAN}"),
        "+1 0:0.5 2:2\n-1\n+1 1:-4\n".to_owned(),
    ] {
        let (schema, examples) = Files::new()
            .table(&contents, &[])
            .unwrap_or_else(|error| panic!("{contents:?}: {error}"));
        assert_eq!(features(&examples), ROWS, "{contents:?}");
        assert_eq!(schema.target.classes, ["-1", "+1"]);
        assert_eq!(
            examples.targets,
            TargetValues::Classes(vec![1, 0, 1].into())
        );
    }
}

#[test]
fn later_files_keep_the_base_and_the_width_of_training() {
    let mut files = Files::new();
    let (one_based, _) = files.table(CLEAN, &[]).unwrap();
    let (zero_based, _) = files.table("1 0:1\n0 2:1\n", &[]).unwrap();
    assert_eq!(
        files.later(&one_based, "1 1:7\n").unwrap().0,
        [7.0, 0.0, 0.0]
    );
    assert_eq!(
        files.later(&zero_based, "1 1:7\n").unwrap().0,
        [0.0, 7.0, 0.0]
    );
    assert_eq!(files.later(&one_based, "2:7\n").unwrap().0, [0.0, 7.0, 0.0]);
    assert_eq!(files.later(&one_based, "1\n-1\n").unwrap().0, [0.0; 6]);
    let (rows, notes, _) = files.later(&one_based, "1 3:7 4:1\n1 1:2 900:1\n").unwrap();
    assert_eq!(rows, [0.0, 0.0, 7.0, 2.0, 0.0, 0.0]);
    assert!(notes.ends_with("ignored 2 values of features beyond those of the model"));
    assert_refused(
        files.later(&one_based, "1 1:1\n1 0:7\n"),
        "line 2: found index 0",
    );

    files.options.index_base = Some(0);
    assert_eq!(files.table(CLEAN, &[]).unwrap().0.input.features, 4);
    assert_eq!(
        files.later(&one_based, "1 0:7\n").unwrap().0,
        [7.0, 0.0, 0.0]
    );
}

#[test]
fn a_model_of_arrays_takes_libsvm_only_where_the_base_is_plain() {
    let files = Files::new();
    let (schema, _) = files
        .labelled(npy("|u1", "(2, 3)", &[0; 6]), "0\n1\n")
        .unwrap();
    assert_eq!(files.later(&schema, CLEAN).unwrap().0, ROWS);
    assert_refused(files.later(&schema, "1 2:1\n"), "--index-base");
}

#[test]
fn bad_lines_are_refused_by_their_number() {
    for (line, expected) in [
        ("1 2:1 5:1 2:3", "index 2 is repeated"),
        ("1 2:1 7", "\"7\" has no value"),
        ("1 2: 7", "\"2:\" has no value"),
        ("1,3 2:1", "\"1,3\" is not a label; a row can have only one"),
        ("nan 2:1", "\"nan\" is not a label"),
        (
            "1 2:nan",
            "\"2:nan\" has a value that is not a finite number",
        ),
        ("1 2:1e39", "\"2:1e39\" has a value that is not"),
        ("1 2:0,5", "\"2:0,5\" has a value that is not"),
        ("1 -2:1", "\"-2:1\" does not start with an index"),
        (
            "1 99999999999999999999:1",
            "\"99999999999999999999:1\" has an index past the limit",
        ),
    ] {
        let contents = format!("{}{line}\n", CLEAN.repeat(20_000));
        assert_refused(
            Files::new().table(contents, &[]),
            &format!("data, line 60001: {expected}"),
        );
    }
    assert_refused(
        Files::new().table("1,2 1:1\n3 2:1\n", &[]),
        "line 1: \"1,2\" is not a label",
    );
    assert_refused(Files::new().table(CLEAN, &["y"]), "drop --target");
}

#[test]
fn a_table_that_looks_like_libsvm_can_be_named() {
    let mut files = Files::new();
    let table = "1\t12:30\t5\n2\t13:45\t6\n";
    assert_refused(files.table(table, &["3"]), "--format csv");
    files.options.format = Some(TextFormat::Csv);
    assert_eq!(files.table(table, &["3"]).unwrap().0.input.features, 4);
}
