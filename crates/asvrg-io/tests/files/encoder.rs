//! From the columns of a raw table to features.

use asvrg_io::{ModelKind, Pair, Role, Schema, Storage, Task};

use crate::support::{Files, assert_refused, features, names};

/// A table of one column `x` with these cells, and a target.
fn column(cells: &[impl AsRef<str>]) -> String {
    let rows = cells
        .iter()
        .enumerate()
        .map(|(row, cell)| format!("\"{}\",{}\n", cell.as_ref(), row % 2));
    format!("x,y\n{}", rows.collect::<String>())
}

fn strings(names: &[&str]) -> &'static [String] {
    names
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .leak()
}

fn roles(schema: &Schema) -> Vec<&str> {
    schema
        .input
        .columns
        .iter()
        .map(|column| column.role.name())
        .collect()
}

#[test]
fn numbers_are_standardised_before_they_lose_digits() {
    let files = Files::standardising();
    let (schema, examples) = files
        .table(
            "t,same,y\n1700000000001,0.1,a\n1700000000005,0.1,b\n",
            &["y"],
        )
        .unwrap();
    assert_eq!(features(&examples), [-1.0, 0.0, 1.0, 0.0]);
    assert_eq!(
        files.later(&schema, "same,t\n9,1700000000004\n").unwrap().0,
        [0.5, 0.0]
    );
}

#[test]
fn without_an_intercept_numbers_are_scaled_but_not_centred() {
    let mut files = Files::standardising();
    files.choices.no_intercept = true;
    let (_, examples) = files.table(column(&["0", "0", "0", "6"]), &["y"]).unwrap();
    assert_eq!(features(&examples), [0.0, 0.0, 0.0, 2.0]);
}

#[test]
fn weights_count_as_repeated_rows_and_rows_without_a_target_not_at_all() {
    let mut files = Files::standardising();
    let repeated = files
        .table("x,y\n1,a\n1,a\n1,a\n5,b\n900,\n", &["y"])
        .unwrap()
        .0;
    files.choices.weight_column = Some("w");
    let weighted = files
        .table("x,y,w\n1,a,3\n5,b,1\n900,b,0\n", &["y"])
        .unwrap()
        .0;
    assert_eq!(weighted.input.columns[0], repeated.input.columns[0]);
    assert!(matches!(repeated.input.columns[0].role, Role::Number(numeric) if numeric.mean == 2.0));
}

#[test]
fn missing_numbers_get_the_mean_and_a_flag() {
    let files = Files::new();
    let (schema, examples) = files
        .table(column(&["1", "", "NA", "5", "null"]), &["y"])
        .unwrap();
    assert_eq!(names(&schema), ["x", "x missing"]);
    assert_eq!(
        features(&examples),
        [1.0, 0.0, 3.0, 1.0, 3.0, 1.0, 5.0, 0.0, 3.0, 1.0]
    );
    assert!(examples.notes[0].ends_with("filled 3 missing cells with the training mean, in \"x\""));
    // This is how pandas writes a missing value in a table of one column.
    assert_eq!(
        files.later(&schema, "x\n\"\"\n2\n").unwrap().0,
        [3.0, 1.0, 2.0, 0.0]
    );
}

#[test]
fn text_is_one_hot_and_unseen_values_count_as_none() {
    let files = Files::new();
    let (schema, examples) = files
        .table(column(&["NA", "EU", "", "NA"]), &["y"])
        .unwrap();
    assert_eq!(names(&schema), ["x=EU", "x=NA"]);
    assert_eq!(
        features(&examples),
        [0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    );
    let (rows, notes, _) = files
        .later(&schema, column(&["SA", "EU", "", "SA"]))
        .unwrap();
    assert_eq!(rows, [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
    assert!(
        notes.ends_with("took 2 values unseen in training for none, in \"x\""),
        "{notes}"
    );
}

#[test]
fn ids_stay_exact_whichever_program_saved_them() {
    let mut files = Files::new();
    files.choices.categorical = strings(&["x"]);
    let cells = [
        "007",
        "7",
        "7.0",
        "9007199254740993",
        "9007199254740992",
        "TRUE",
        "True",
    ];
    let (schema, _) = files.table(column(&cells), &["y"]).unwrap();
    assert_eq!(
        names(&schema),
        [
            "x=007",
            "x=7",
            "x=9007199254740992",
            "x=9007199254740993",
            "x=true"
        ]
    );
}

#[test]
fn names_are_left_out_unless_asked_for_and_wide_rows_are_sparse() {
    let rows: String = (0..300)
        .map(|row| format!("user {row:03},{row},,{}\n", row % 2))
        .collect();
    let table = format!("name,n,blank,y\n{rows}");
    let mut files = Files::new();
    let (schema, examples) = files.table(&table, &["y"]).unwrap();
    assert_eq!(roles(&schema), ["ignored", "number", "ignored", "target"]);
    assert!(examples.notes[0].contains("left out \"name\": nearly every row"));
    assert!(examples.notes[1].contains("left out \"blank\": every cell is missing"));

    (files.choices.categorical, files.choices.ignore) = (strings(&["Name"]), strings(&["n,blank"]));
    let (_, examples) = files.table(&table, &["y"]).unwrap();
    let Storage::Sparse(rows) = examples.features.storage() else {
        panic!("300 categories are dense")
    };
    assert!(rows.indices.iter().copied().eq(0..300) && rows.offsets.iter().copied().eq(0..=300));

    files.choices.ignore = strings(&["y"]);
    assert_refused(files.table(&table, &["y"]), "\"y\" is given twice");
}

#[test]
fn a_quantity_is_never_turned_into_categories() {
    let mostly_unknown: Vec<String> = (0..100)
        .map(|row| {
            if row % 4 == 0 {
                row.to_string()
            } else {
                "?".into()
            }
        })
        .collect();
    assert_refused(
        Files::new().table(column(&mostly_unknown), &["y"]),
        "line 3, column \"x\": \"?\" is not a number",
    );
    assert_refused(
        Files::new().table(column(&["1,234", "5,678", "1,234"]), &["y"]),
        "\"1,234\" is ambiguous",
    );
}

#[test]
fn every_spelling_of_the_same_instants_gives_the_same_features() {
    let files = Files::standardising();
    let (schema, expected) = files
        .table(
            column(&["2024-01-31 13:30:00", "2024-02-03 00:00:00"]),
            &["y"],
        )
        .unwrap();
    let parts = [
        "",
        " weekday=3",
        " weekday=6",
        " month=1",
        " month=2",
        " hour=0",
        " hour=13",
    ];
    assert_eq!(names(&schema), parts.map(|part| format!("x{part}")));
    assert_eq!(
        features(&expected),
        [
            -1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0
        ]
    );
    for cells in [
        ["2024-01-31T13:30:00Z", "2024-02-03"],
        ["2024-01-31T14:30:00.000+01:00", "2024-02-02 19:00-0500"],
        ["2024/1/31 13:30", "2024/2/3"],
        ["31/01/2024 13:30", "03/02/2024"],
        ["31.01.24, 13:30", "3.2.24"],
        ["1/31/2024 1:30 PM", "2/3/2024 12:00:00 AM"],
        ["31-Jan-24 13:30", "3 February 2024"],
        ["Wed, 31 Jan 2024 13:30:00 GMT", "Feb 3, 2024"],
    ] {
        let (_, examples) = files.table(column(&cells), &["y"]).unwrap();
        assert_eq!(features(&examples), features(&expected), "{cells:?}");
        assert_eq!(
            files.later(&schema, column(&cells)).unwrap().0,
            features(&expected),
            "{cells:?}"
        );
    }
}

#[test]
fn the_order_of_day_and_month_is_shown_or_given_and_then_kept() {
    let mut files = Files::standardising();
    let unclear = column(&["01/02/2024", "01/03/2024", "NaT"]);
    assert_refused(
        files.table(&unclear, &["y"]),
        "line 2, column \"x\": day and month cannot be told apart",
    );
    assert_refused(
        files.table(column(&["13/01/2024", "14/01/2024", "01/15/2024"]), &["y"]),
        "line 4",
    );

    let (schema, _) = files
        .table(column(&["01/02/2024", "13/03/2024"]), &["y"])
        .unwrap();
    assert_eq!(files.later(&schema, "x\n01/02/2024\n").unwrap().0[0], -1.0);
    assert_refused(files.later(&schema, "x\n02/13/2024\n"), "--date-format");

    files.options.date_format = Some("%d/%m/%Y".into());
    let (schema, _) = files.table(&unclear, &["y"]).unwrap();
    assert_eq!(
        names(&schema),
        [
            "x",
            "x missing",
            "x weekday=4",
            "x weekday=5",
            "x month=2",
            "x month=3"
        ]
    );
    assert_eq!(
        Files::new().later(&schema, "x\n01/03/2024\n").unwrap().0,
        [1.0, 0.0, 0.0, 1.0, 0.0, 1.0]
    );
}

#[test]
fn a_time_alone_has_a_trend_and_an_hour() {
    let (schema, _) = Files::new()
        .table(column(&["08:15", "5:45 pm"]), &["y"])
        .unwrap();
    assert_eq!(names(&schema), ["x", "x hour=8", "x hour=17"]);
}

#[test]
fn ratings_need_no_names_and_are_always_a_regression() {
    let mut files = Files::standardising();
    files.choices.model = Some(ModelKind::Mf);
    let (schema, examples) = files
        .table("1::20::5::978300760\n2::20::3::978302109\n", &[])
        .unwrap();
    assert_eq!(
        roles(&schema),
        ["category", "category", "target", "ignored"]
    );
    assert_eq!(
        (schema.target.task, schema.input.sparse),
        (Task::Regression, true)
    );
    assert_eq!(features(&examples), [1.0, 0.0, 1.0, 0.0, 1.0, 1.0]);

    (files.choices.user, files.choices.item) = (Some("who"), Some("film"));
    let (schema, _) = files
        .table("film,stars,who\nUp,5,ann\nUp,3,bo\n", &[])
        .unwrap();
    assert_eq!(
        (schema.input.pair, &*schema.target.names[0]),
        (Some(Pair { user: 2, item: 0 }), "stars")
    );
}

#[test]
fn later_files_must_write_a_column_in_the_unit_of_training() {
    let files = Files::new();
    let later = |training, cell| {
        let (schema, _) = files.table(column(&[training, training]), &["y"]).unwrap();
        files.later(&schema, column(&[cell])).map(|read| read.0)
    };
    assert_eq!(later("10%", "50%").unwrap(), [0.5]);
    assert_eq!(later("$10", "50").unwrap(), [50.0]);
    assert_refused(later("10%", "50"), "mixes percentages");
    assert_refused(later("10", "50%"), "mixes percentages");
    assert_refused(later("$10", "€50"), "is not in $");
}

#[test]
fn a_gross_outlier_does_not_erase_its_column() {
    let mut cells: Vec<String> = (0..1000).map(|row| (row % 11).to_string()).collect();
    cells[500] = "1e15".into();
    let (_, examples) = Files::standardising()
        .table(column(&cells), &["y"])
        .unwrap();
    let features = features(&examples);
    assert!(features[..11].is_sorted_by(|a, b| (0.2..0.5).contains(&(b - a))));
    assert!(features[5].abs() < 0.5);
}
