//! The rule that turns target cells into a task, and the weights that go with the rows.

use asvrg_io::{
    DataSource, Examples, Result, Schema, TargetValues, Task, TrainingChoices, read_training,
};

use crate::support::{Files, assert_refused, features, idx, npy};

/// Reads a table whose one feature counts the rows, and whose target has these cells.
fn read(files: &Files, cells: impl IntoIterator<Item: ToString>) -> Result<(Schema, Examples)> {
    let rows = cells
        .into_iter()
        .enumerate()
        .map(|(row, cell)| format!("{row},{}\n", cell.to_string()));
    files.table(format!("x,y\n{}", rows.collect::<String>()), &["y"])
}

#[test]
fn up_to_twenty_whole_numbers_are_classes() {
    let task = |read: Result<(Schema, Examples)>| read.unwrap().0.target.task;
    let mut files = Files::new();
    assert_eq!(task(read(&files, 0..20)), Task::Classification);
    assert_eq!(task(read(&files, 0..21)), Task::Regression);
    assert_eq!(task(read(&files, [0.0, 0.5])), Task::Regression);
    files.choices.task = Some(Task::Classification);
    assert_eq!(read(&files, 0..21).unwrap().0.target.classes.len(), 21);
}

#[test]
fn spellings_of_a_number_are_one_class_and_classes_rise() {
    let (schema, examples) = read(
        &Files::new(),
        ["10", "+1", "-1", "1.0", "02", "1", "0", "-0"],
    )
    .unwrap();
    assert_eq!(schema.target.classes, ["-1", "0", "+1", "02", "10"]);
    assert_eq!(
        examples.targets,
        TargetValues::Classes(vec![4, 2, 0, 2, 3, 2, 1, 1].into())
    );
}

#[test]
fn rows_with_a_missing_target_are_left_out_and_counted() {
    let (_, examples) = read(&Files::new(), ["0.5", "", "NA", "2.5", "null"]).unwrap();
    assert_eq!(features(&examples), [0.0, 3.0]);
    assert_eq!(
        examples.targets,
        TargetValues::Numbers(vec![0.5, 2.5].into())
    );
    assert!(examples.notes[0].ends_with("left out 3 rows with a missing target"));
    assert_refused(read(&Files::new(), ["", "NA"]), "missing in every row");
}

#[test]
fn among_text_labels_na_is_a_label() {
    let (schema, examples) = read(&Files::new(), ["EU", "NA", "", "EU"]).unwrap();
    assert_eq!(schema.target.classes, ["EU", "NA"]);
    assert_eq!(features(&examples), [0.0, 1.0, 3.0]);
    assert!(examples.notes[0].contains("the label \"NA\" is taken for a class"));
}

#[test]
fn a_quantity_never_becomes_classes_by_accident() {
    let mut files = Files::new();
    let stray = ["1", "2", "many", "1"];
    assert_refused(read(&files, stray), "line 4, column \"y\": \"many\"");
    assert_refused(
        read(&files, (0..100).map(|row| format!("{}:00", row % 25))),
        "--task classification",
    );
    assert_refused(
        read(&files, (0..30).map(|row| format!("{row} kg"))),
        "--task classification",
    );
    files.choices.task = Some(Task::Classification);
    assert_eq!(
        read(&files, stray).unwrap().0.target.classes,
        ["1", "2", "many"]
    );
    files.choices.task = Some(Task::Regression);
    assert_refused(read(&files, ["low", "high"]), "\"low\" is not a number");
}

#[test]
fn several_targets_are_multilabel_or_regression_in_the_order_given() {
    let mut files = Files::new();
    let table = "p,x,q\n1,5,0\n0,6,0\n";
    let (schema, examples) = files.table(table, &["q", "p"]).unwrap();
    assert_eq!(schema.target.task, Task::Multilabel);
    assert_eq!(
        examples.targets,
        TargetValues::Numbers(vec![0.0, 1.0, 0.0, 0.0].into())
    );

    let (schema, _) = files
        .labelled("x\n5\n6\n", npy("|u1", "(2, 2)", &[0, 1, 2, 3]))
        .unwrap();
    assert_eq!(
        (schema.target.task, schema.target.names),
        (Task::Regression, vec!["0".into(), "1".into()])
    );

    assert_refused(files.table(table, &["p", "P"]), "given twice");
    files.choices.task = Some(Task::Classification);
    assert_refused(files.table(table, &["q", "p"]), "--task multilabel");
}

#[test]
fn a_text_file_of_labels_may_have_a_header_or_not() {
    for labels in [
        "city\nNew York\nSan Jose\nNew York\n",
        "New York\nSan Jose\nNew York\n",
    ] {
        let (schema, examples) = Files::new()
            .labelled(idx(0x08, &[3], &[4, 5, 6]), labels)
            .unwrap();
        assert_eq!(schema.target.classes, ["New York", "San Jose"]);
        assert_eq!(
            examples.targets,
            TargetValues::Classes(vec![0, 1, 0].into())
        );
    }
}

#[test]
fn weights_stay_with_their_rows() {
    let mut files = Files::new();
    let path = &files.write("rows.csv", "x,y\n1,a\n2,\n3,b\n");
    let source = DataSource {
        path,
        labels: None,
        targets: &["y".into()],
        options: &files.options,
    };
    let with_file = |contents| {
        let weights = files.write("weights", contents);
        read_training(
            &source,
            &TrainingChoices {
                weights_file: Some(&weights),
                ..files.choices
            },
        )
    };
    assert_eq!(
        with_file("0.5\n7\n2\n").unwrap().1.weights,
        Some(vec![0.5, 2.0].into())
    );
    assert_refused(with_file("1\n2\n"), "expected 3 weights");

    files.choices.weight_column = Some("w");
    let (_, examples) = files
        .table("w,x,y\n0.5,1,a\n7,2,\n2,3,b\n", &["y"])
        .unwrap();
    assert_eq!(
        (features(&examples), examples.weights),
        (vec![1.0, 3.0], Some(vec![0.5, 2.0].into()))
    );
}

#[test]
fn too_many_classes_are_refused() {
    let mut files = Files::new();
    files.choices.task = Some(Task::Classification);
    assert_refused(read(&files, 0..100_001), "past the limit of 100000 classes");
}

#[test]
fn codes_that_are_one_number_stay_apart() {
    let mut files = Files::new();
    for codes in [
        ["01", "1"],
        ["9007199254740992", "9007199254740993"],
        ["1.1", "1.10"],
    ] {
        files.choices.task = codes[0].contains('.').then_some(Task::Classification);
        let (schema, examples) = read(&files, [codes[1], "NA", codes[0]]).unwrap();
        assert_eq!(schema.target.classes, codes);
        assert_eq!(examples.targets, TargetValues::Classes(vec![1, 0].into()));
        let later = files.to_score(&schema, format!("x,y\n0,{}\n", codes[1]), &[]);
        assert_eq!(
            later.unwrap().targets,
            TargetValues::Classes(vec![1].into())
        );
    }
}

#[test]
fn what_is_surely_a_gap_is_no_class() {
    for labels in [
        ["no", "NA", "yes"],
        ["FALSE", "N/A", "TRUE"],
        ["cat", "NULL", "dog"],
    ] {
        let (schema, examples) = read(&Files::new(), labels).unwrap();
        assert_eq!(schema.target.classes, [labels[0], labels[2]]);
        assert!(examples.notes[0].ends_with("left out 1 row with a missing target"));
    }
}
