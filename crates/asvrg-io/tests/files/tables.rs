//! CSV as people and programs write it.

use asvrg_io::{DecimalMark, TargetValues};

use crate::support::{Files, assert_refused, features, names, singles};

const CLEAN: &str = "width,height,kind\n1.5,20,café\n-0.25,1.234,tea\n3,4e2,café\n";

#[track_caller]
fn assert_same_as_clean(files: &Files, contents: impl AsRef<[u8]>, target: &str) {
    let shown = String::from_utf8_lossy(contents.as_ref()).into_owned();
    let (schema, examples) = files
        .table(contents, &[target])
        .unwrap_or_else(|error| panic!("{shown:?}: {error}"));
    assert_eq!(
        features(&examples),
        singles(&[1.5, 20.0, -0.25, 1.234, 3.0, 400.0]),
        "{shown:?}"
    );
    assert_eq!(schema.target.classes, ["café", "tea"], "{shown:?}");
    assert_eq!(
        examples.targets,
        TargetValues::Classes(vec![0, 1, 0].into()),
        "{shown:?}"
    );
}

fn dialects(table: &str) -> Vec<String> {
    let mut all = [",", "\t", "|", "::", " ", " , "]
        .map(|delimiter| table.replace(',', delimiter))
        .to_vec();
    all.extend([
        table.replace(',', ";").replace("1.234", "1.2340"),
        table.replace(',', ";").replace('.', ","),
        format!("Drinks, hot\n{}", table.replace(',', ";").replace('.', ",")),
        table.replace('\n', "\r\n"),
        table.replace('\n', "\r"),
        table.replace('\n', ",\n"),
        table.replace('\n', "\n\n,,\n"),
        table.replace("café", " \"café\"").replace("20", "\"20\""),
        table.trim_end().to_owned(),
        format!("\u{feff}{table}"),
        format!("{table}Total,421.234,\n"),
        format!("{table}4.25,421.234,\n"),
        table.replace("4e2,café", "4e2,cafe\u{301}"),
        format!("Drinks of 2024\n\n{table}"),
        format!("Drinks,,\nexported today,,\n{table}"),
    ]);
    all
}

#[test]
fn dialects_give_the_same_rows() {
    for contents in dialects(CLEAN) {
        assert_same_as_clean(&Files::new(), contents, "kind");
    }
}

#[test]
fn without_a_header_the_first_row_is_data_and_columns_are_numbered() {
    for contents in dialects(CLEAN.split_once('\n').unwrap().1) {
        assert_same_as_clean(&Files::new(), contents, "3");
    }
}

#[test]
fn decimal_commas_in_every_cell_are_not_taken_for_the_delimiter() {
    for header in ["", "a;b;c\n"] {
        let table = format!("{header}1,5;2,25;3,5\n4,5;5,125;6,5\n");
        let (_, examples) = Files::new().labelled(table, "0\n1\n").unwrap();
        assert_eq!(features(&examples), [1.5, 2.25, 3.5, 4.5, 5.125, 6.5]);
    }
}

#[test]
fn a_delimiter_inside_every_cell_of_a_column_is_only_text() {
    for (table, target) in [
        ("tags,y\na;b;c,0\nd;e;f,1\n", "y"),
        ("1,a|b,0\n2,c|d,1\n", "3"),
        ("\"a;b\",0\n\"c;d\",1\n", "2"),
    ] {
        let (schema, _) = Files::new().table(table, &[target]).unwrap();
        assert_eq!(schema.target.classes, ["0", "1"], "{table:?}");
    }
}

#[test]
fn encodings_give_the_same_rows() {
    let utf16 = || [0xfeff].into_iter().chain(CLEAN.encode_utf16());
    let mut files = Files::new();
    assert_same_as_clean(
        &files,
        utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        "kind",
    );
    assert_same_as_clean(
        &files,
        utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(),
        "kind",
    );
    assert_same_as_clean(&files, encoding_rs::WINDOWS_1252.encode(CLEAN).0, "kind");

    let unmarked: Vec<u8> = utf16().skip(1).flat_map(u16::to_le_bytes).collect();
    assert_refused(files.table(&unmarked, &["kind"]), "--encoding");
    files.options.encoding = Some("utf-16le".into());
    assert_same_as_clean(&files, unmarked, "kind");
}

#[test]
fn options_override_detection() {
    let mut files = Files::new();
    files.options.delimiter = Some("<>".into());
    files.options.decimal_mark = Some(DecimalMark::Comma);
    assert_same_as_clean(&files, CLEAN.replace(',', "<>").replace('.', ","), "kind");
}

#[test]
fn the_target_is_found_despite_case_and_spaces() {
    let files = Files::new();
    assert_same_as_clean(
        &files,
        CLEAN.replace("kind", "\"Drink\nKind \""),
        "drink kind",
    );
    assert_same_as_clean(&files, CLEAN.replace("width", "Kind"), "kind");
    assert_refused(
        files.table(CLEAN, &["sort"]),
        r#"the columns are "width", "height", "kind""#,
    );
    assert_refused(files.table(CLEAN, &[]), "--target");
}

#[test]
fn an_unnamed_index_is_left_out() {
    let indexed = ",width,height,kind\n0,1.5,20,café\n1,-0.25,1.234,tea\n2,3,4e2,café\n";
    assert_same_as_clean(&Files::new(), indexed, "kind");
    assert!(Files::new().table(indexed, &["kind"]).unwrap().1.notes[0].contains("unnamed index"));
}

#[test]
fn a_header_of_numbers_is_recognised_or_asked_about() {
    let mut files = Files::new();
    assert_same_as_clean(&files, CLEAN.replace("width,height", "2023,2024"), "kind");

    let counting = CLEAN.replace("width,height,kind", "0,1,2");
    assert_refused(files.table(&counting, &["2"]), "--header yes");
    files.options.header = Some(true);
    assert_same_as_clean(&files, counting, "2");
}

#[test]
fn text_that_starts_like_a_bzip2_file_is_still_text() {
    assert_same_as_clean(&Files::new(), CLEAN.replace("width", "BZh1"), "kind");
}

#[test]
fn bad_cells_are_refused_where_an_editor_shows_them() {
    for line_end in ["\n", "\r\n", "\r"] {
        for (cell, problem) in [
            ("tall", r#""tall" is not a number"#),
            ("2024-01-31", r#""2024-01-31" is not a number"#),
            ("1e39", r#""1e39" is not a finite number within float32"#),
            ("\"1,5\"", r#""1,5" is ambiguous"#),
            ("-inf", r#""-inf" is not a finite number"#),
            ("\"1,234\"", r#""1,234" is ambiguous"#),
        ] {
            let table =
                format!("a,b,y\n1,2,\"two\nlines\"\n\n3,{cell},x\n5,6,x\n").replace('\n', line_end);
            assert_refused(
                Files::new().table(table, &["y"]),
                &format!("data, line 5, column \"b\": {problem}"),
            );
        }
    }
}

#[test]
fn bad_tables_are_refused() {
    for (table, expected) in [
        ("a,b,y\n", "a header but no rows"),
        ("\n \n", "no rows"),
        ("y\n1\n2\n", "no column is left"),
        (
            "a,b,y\n1,2,3\n4,5\n6,7,8\n",
            "line 3: expected 3 cells as on line 1, found 2",
        ),
        (
            "a,b,y\n1,2,3\n4,5,6,7\n6,7,8\n",
            "line 3: expected 3 cells as on line 1, found 4",
        ),
        (
            "a,b,y\n1,2,x\n3,4,\"z\n5,6,x\n",
            "line 3: a quote opens here",
        ),
        ("a,b,y\n1,\"2,x\n3,\"4\",z\n", "a quote"),
        ("a,b,y\n1,$2,x\n3,€4,z\n", "\"€4\" is not in $"),
        (
            "a;y\n950;1\n1.234;0\n12.500;1\n",
            "line 3, column \"a\": \"1.234\" is ambiguous; pass --decimal-point",
        ),
        ("a;y\n1;950\n0;1.234\n", "\"1.234\" is ambiguous"),
        (
            "a,b,y\n1,a,0\n2,\"big,1\n3,b,0\n4,12\",1\n5,a,0\n",
            "line 3: the quoted cell \"big,1",
        ),
        ("a,y\n12%,0\n0,1\n15,0\n", "\"15\" mixes percentages"),
        ("a,y\n15,0\n12%,1\n", "\"12%\" mixes percentages"),
        ("a,a,y\n1,2,3\n", "2 columns are called \"a\""),
        ("a;b;y\n0,5;1.234;1\n", "\"1.234\" is ambiguous"),
    ] {
        assert_refused(Files::new().table(table, &["y"]), expected);
    }
    assert_refused(
        Files::new().table("1,2\n3,4,5\n6,7,8\n", &["2"]),
        "expected 2 cells",
    );
}

#[test]
fn numbers_are_read_as_spreadsheets_format_them() {
    let column = |files: &Files, delimiter: &str, cells: &[&str]| {
        let rows: Vec<_> = cells
            .iter()
            .map(|cell| format!("\"{cell}\"{delimiter}a\n"))
            .collect();
        features(
            &files
                .table(format!("x{delimiter}y\n{}", rows.concat()), &["y"])
                .unwrap()
                .1,
        )
    };
    let mut files = Files::new();
    let cells = [
        "$1,234.50",
        "-$3",
        "($0.25)",
        "1,000,000",
        "−7",
        "1 234",
        "1'000.5",
    ];
    assert_eq!(
        column(&files, ",", &cells),
        [1234.5, -3.0, -0.25, 1e6, -7.0, 1234.0, 1000.5]
    );
    assert_eq!(
        column(&files, ";", &["1.234,5 €", "1,250", "2.5"]),
        [1234.5, 1.25, 2.5]
    );
    assert_eq!(column(&files, ",", &["50%", "12.5 %"]), [0.5, 0.125]);
    assert_eq!(column(&files, ",", &["12.00-", "$3-"]), [-12.0, -3.0]);
    assert_eq!(column(&files, ";", &["1.250", "2.500"]), [1.25, 2.5]);
    files.options.decimal_mark = Some(DecimalMark::Point);
    assert_eq!(column(&files, ",", &["1,250", "1.250"]), [1250.0, 1.25]);
    files.options.decimal_mark = Some(DecimalMark::Comma);
    assert_eq!(column(&files, ",", &["1,250", "1.250"]), [1.25, 1250.0]);
}

#[test]
fn a_last_row_with_a_gap_is_data_unless_it_holds_the_sums() {
    for (last, rows) in [(",6,1", 3), (",7,1", 4), ("4,6,1", 4), (",,1", 4)] {
        let table = format!("a,b,y\n1,1,1\n2,2,-1\n3,3,1\n{last}\n");
        let (_, examples) = Files::new().table(table, &["y"]).unwrap();
        assert_eq!(examples.features.rows(), rows, "{last}");
    }
}

#[test]
fn a_header_above_text_is_told_from_a_row_of_text() {
    let rows = "red,small,yes\nblue,large,no\nred,large,no\n";
    let (schema, examples) = Files::new().table(rows, &["3"]).unwrap();
    assert_eq!((schema.input.header, examples.features.rows()), (false, 3));
    let (schema, _) = Files::new()
        .labelled(format!("colour,size,ok\n{rows}"), "0\n1\n0\n")
        .unwrap();
    assert_eq!(names(&schema)[0], "colour=blue");
}

#[test]
fn what_first_appears_far_into_a_file_is_handled_like_the_rest() {
    let top = format!("x,c,y\n{}", "1,tea,a\n".repeat(100_000));
    let legacy = [top.as_bytes(), b"2,caf\xe9 au lait,b\n"].concat();
    let (schema, _) = Files::new().table(legacy, &["y"]).unwrap();
    assert_eq!(names(&schema), ["x", "c=café au lait", "c=tea"]);
    assert_refused(
        Files::new().table(format!("{top}two,tea,b\n"), &["y"]),
        "line 100002, column \"x\"",
    );
    assert_refused(
        Files::new().table(format!("{top}2,\"tea,b\n{top}"), &["y"]),
        "line 100002: a quote opens",
    );
}

#[test]
fn a_table_alone_in_a_zip_archive_is_read() {
    assert_same_as_clean(
        &Files::new(),
        crate::support::zip(&[("drinks.csv", CLEAN.into())]),
        "kind",
    );
}

#[test]
fn stray_quotes_on_adjacent_rows_are_told_from_an_address() {
    let table = |cell| format!("a,b,y\n1,a,0\n2,\"{cell}\",1\n4,a,0\n");
    assert_refused(
        Files::new().table(table("big,1\n3,12"), &["y"]),
        "line 3: the quoted cell",
    );
    let address = table("12 Elm Road, Flat 4\nLeeds, UK");
    assert_eq!(
        Files::new()
            .table(address, &["y"])
            .unwrap()
            .1
            .features
            .rows(),
        3
    );
}
