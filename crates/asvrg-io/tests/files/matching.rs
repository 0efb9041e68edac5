//! Later files are read the way the training file was.

use asvrg_io::{Examples, Result, Schema, TargetValues};

use crate::support::{Files, assert_refused, features, npy};

fn schema(table: &str, target: &str) -> Schema {
    Files::new().table(table, &[target]).unwrap().0
}

fn named() -> Schema {
    schema("a,y,b\n1,5,2\n3,7,4\n", "y")
}

fn to_predict(schema: &Schema, contents: impl AsRef<[u8]>) -> Result<Vec<f64>> {
    Ok(Files::new().later(schema, contents)?.0)
}

fn to_score(schema: &Schema, contents: &str, targets: &[String]) -> Result<Examples> {
    Files::new().to_score(schema, contents, targets)
}

#[test]
fn columns_are_matched_by_name() {
    for table in ["b,a\n2,1\n", "note,B,y, a\nhello,2,,1\n", ",a,b\n0,1,2\n"] {
        assert_eq!(
            to_predict(&named(), table).unwrap(),
            [1.0, 2.0],
            "{table:?}"
        );
    }
    assert_refused(
        to_predict(&named(), "a,y\n1,5\n"),
        "there is no column \"b\"",
    );

    let years = schema("2023,2024,y\n1,2,a\n3,4,b\n", "y");
    assert_eq!(to_predict(&years, "2024,2023\n2,1\n").unwrap(), [1.0, 2.0]);
}

#[test]
fn without_names_the_width_must_settle_the_order() {
    for schema in [named(), schema("1,5,2\n3,7,4\n", "2")] {
        assert_eq!(to_predict(&schema, "1,2\n").unwrap(), [1.0, 2.0]);
        assert_eq!(to_predict(&schema, "1,5,2\n").unwrap(), [1.0, 2.0]);
        assert_eq!(
            to_predict(&schema, npy("|u1", "(1, 2)", &[1, 2])).unwrap(),
            [1.0, 2.0]
        );
        assert_eq!(
            to_score(&schema, "1,7,2\n", &[]).unwrap().targets,
            TargetValues::Classes(vec![1].into())
        );
        assert_refused(
            to_predict(&schema, "1,5,2,9\n"),
            "expected 2 features, or all 3 columns",
        );
        assert_refused(
            to_predict(&schema, npy("|u1", "(1, 4)", &[1, 5, 2, 9])),
            "expected 2 features",
        );
        assert_refused(to_score(&schema, "1,2\n", &[]), "no targets");
    }
}

#[test]
fn classes_keep_their_training_positions_and_unseen_ones_are_counted() {
    let examples = to_score(&named(), "y,b,a\n7.0,2,1\n6,0,0\n,0,0\n7,4,3\n", &[]).unwrap();
    assert_eq!(features(&examples), [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(
        (examples.targets, examples.unseen),
        (TargetValues::Classes(vec![1, 1].into()), 1)
    );
    assert_refused(
        to_score(&named(), "y,b,a\n6,0,0\n", &[]),
        r#"which are "5", "7""#,
    );
}

#[test]
fn the_target_may_go_by_another_name() {
    let table = "a,b,truth\n1,2,7\n";
    assert_refused(to_score(&named(), table, &[]), "there is no column \"y\"");
    let examples = to_score(&named(), table, &["truth".into()]).unwrap();
    assert_eq!(examples.targets, TargetValues::Classes(vec![1].into()));
}

#[test]
fn an_empty_last_cell_never_shifts_the_columns() {
    assert_refused(to_predict(&named(), "1,5,\n"), "add a header");
    let target_last = schema("a,b,y\n1,2,5\n3,4,7\n", "y");
    assert_eq!(to_predict(&target_last, "1,2,\n").unwrap(), [1.0, 2.0]);
    assert_eq!(to_predict(&target_last, "1,\n").unwrap(), [1.0, 3.0]);
}

#[test]
fn a_first_row_of_new_words_is_data_if_training_had_no_header() {
    let schema = schema("red,yes\nblue,no\nred,no\n", "2");
    assert_eq!(
        to_predict(&schema, "blue\nred\n").unwrap(),
        [1.0, 0.0, 0.0, 1.0]
    );
}

#[test]
fn a_model_of_arrays_takes_a_table_of_numbers_but_cannot_fill_it_in() {
    let (schema, _) = Files::new()
        .labelled(npy("|u1", "(2, 2)", &[1, 2, 3, 4]), "0\n1\n")
        .unwrap();
    assert_eq!(to_predict(&schema, "p,q\n0.1,2\n").unwrap(), [0.1, 2.0]);
    assert_refused(
        to_predict(&schema, "p,q\n1,2\nNA,2\n"),
        "line 3, column \"p\": \"NA\" is a missing value",
    );
}

#[test]
fn a_row_of_empty_cells_is_owed_a_prediction() {
    let rows = [2.0, 3.0, 1.0, 2.0, 2.0, 3.0];
    assert_eq!(to_predict(&named(), "a,b\n,\n1,2\n\n,\n").unwrap(), rows);
    assert_eq!(to_predict(&named(), ",\n1,2\n\n,\n").unwrap(), rows);
}
