//! A converted file holds what reading its input whole would give.

use std::path::{Path, PathBuf};

use asvrg_io::{
    DataSource, Encoding, Examples, ModelKind, Output, Result, Role, Schema, TargetValues, Task,
    TrainingChoices, convert, read_training,
};
use fastrand::Rng;

use crate::parquet::parquet;
use crate::support::{Files, assert_refused, features, idx, names, npy, npy_with_header, npz, zip};

/// On one thread, a batch is a megabyte.
fn files() -> Files {
    let mut files = Files::standardising();
    files.options.threads = Some(1);
    files
}

fn source<'a>(files: &'a Files, path: &'a Path, targets: &'a [String]) -> DataSource<'a> {
    DataSource {
        path,
        labels: None,
        targets,
        options: &files.options,
    }
}

fn converted(files: &Files, source: &DataSource<'_>, encoding: Encoding<'_>) -> Result<PathBuf> {
    let output = Output::numbered(&files.directory.path().join("converted"))?;
    convert(source, encoding, &output).map(|done| done.path)
}

fn open(files: &Files, path: &Path) -> Result<(Schema, Examples)> {
    read_training(&source(files, path, &[]), &TrainingChoices::default())
}

#[track_caller]
fn assert_as_whole(
    files: &Files,
    source: &DataSource<'_>,
    choices: &TrainingChoices<'_>,
) -> Schema {
    let (expected_schema, expected) = read_training(source, choices).unwrap();
    let output = Output::numbered(&files.directory.path().join("converted")).unwrap();
    let mut done = convert(source, Encoding::Learn(choices), &output).unwrap();
    let (schema, found) = open(files, &done.path).unwrap();

    assert!(found.features.is_paged() && !expected.features.is_paged());
    assert!(names(&schema) == names(&expected_schema));
    assert_eq!(schema.target, expected_schema.target);
    assert_eq!(schema.input.sparse, expected_schema.input.sparse);
    assert_eq!(schema.input.scale, expected_schema.input.scale);
    assert!(found.targets == expected.targets && found.weights == expected.weights);
    // Means that are summed in batches differ in their last digits.
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-6 * (1.0 + b.abs());
    if schema.input.features < 1000 {
        let (found, expected) = (features(&found), features(&expected));
        assert!(found.len() == expected.len() && found.iter().zip(&expected).all(close));
    } else {
        assert!(found.features.storage() == expected.features.storage());
    }
    let mut expected_notes = expected.notes;
    expected_notes.sort();
    done.notes.sort();
    assert_eq!(done.notes, expected_notes);
    schema
}

#[track_caller]
fn assert_table_as_whole(files: &Files, contents: impl AsRef<[u8]>) -> Schema {
    let path = &files.write("data", contents);
    assert_as_whole(files, &source(files, path, &["y".into()]), &files.choices)
}

#[test]
fn a_sorted_table_whose_first_batches_show_little_of_it() {
    const ROWS: usize = 40_000;
    let mut random = Rng::with_seed(1);
    let mut table = "id;day;price;late;shop;w;y;\n".to_owned();
    for row in 0..ROWS {
        let is_late = row > ROWS * 3 / 4;
        let day = if is_late { 13 + row % 9 } else { 1 };
        let price = format!("{}{}", row / 7, if is_late { ",5" } else { "" });
        let late = if is_late { &price } else { "" };
        let shop = ["north", "south", "east"][random.usize(..2) + usize::from(is_late)];
        let y = ["no", "", "yes"][usize::from(row % 50 == 0 || is_late) + usize::from(is_late)];
        table += &format!(
            "{row:x>30};{day:02}/02/2024;{price};{late};{shop};{};{y};\n",
            row % 3
        );
    }
    let mut files = files();
    files.choices.weight_column = Some("w");
    let schema = assert_table_as_whole(&files, table + "Total;;5;;;1;;\n");
    assert_eq!(schema.input.columns[0].role, Role::Ignored);
}

#[test]
fn a_column_that_only_starts_like_an_id_keeps_all_its_values() {
    let rows = (0..90_000).map(|row| format!("{:x>25},{}\n", row % 60_000, row % 2));
    let schema = assert_table_as_whole(&files(), format!("user,y\n{}", rows.collect::<String>()));
    assert_eq!(schema.input.features, 60_000);
}

#[test]
fn small_tables_in_any_wrapping() {
    let mut files = files();
    let table = "a,b,c,y\n1,x,,2.5\n2,z,5,\n4,x,7,1\n";
    assert_table_as_whole(&files, "a,b,y\n1,1,1\n2,2,-1\n3,3,1\n,6,1\n");
    assert_table_as_whole(&files, zip(&[("rows.csv", table.into())]));
    assert_table_as_whole(&files, zstd::encode_all(table.as_bytes(), 1).unwrap());
    let rows: Vec<_> = (0..70_000).map(|row| (Some(f64::from(row)), "a")).collect();
    assert_table_as_whole(&files, parquet(&rows, 50_000));

    files.choices.model = Some(ModelKind::Mf);
    let path = &files.write("data", "1::20::5::978300760\n2::20::3::978302109\n");
    let schema = assert_as_whole(&files, &source(&files, path, &[]), &files.choices);
    assert_eq!(ModelKind::default_for(&schema.input), ModelKind::Mf);
}

#[test]
fn libsvm_whose_base_and_width_show_only_at_its_end() {
    let mut files = files();
    files.choices.scale = Some(0.5);
    let text = "-1 1:0.25000000000000000000 3:2.0000000000000000000\n".repeat(30_000);
    let path = &files.write("data", text + "+1 0:1 7:3\n+1\n");
    let schema = assert_as_whole(&files, &source(&files, path, &[]), &files.choices);
    assert_eq!(
        (schema.input.index_base, schema.input.features),
        (Some(0), 8)
    );
}

#[test]
fn arrays_with_labels_and_weights_in_files_of_their_own() {
    const ROWS: usize = 3000;
    let (files, mut random) = (files(), Rng::with_seed(2));
    let mut bytes = vec![0; ROWS * 400];
    random.fill(&mut bytes);
    let label = |row| {
        if row % 100 == 7 {
            "NA\n"
        } else {
            ["1\n", "2\n"][row % 2]
        }
    };
    let labels = &files.write("labels", (0..ROWS).map(label).collect::<String>());
    let weights = &files.write("weights", idx(0x08, &[ROWS as u32], &bytes[..ROWS]));
    let fortran = format!("{{'descr': '|i1', 'fortran_order': True, 'shape': ({ROWS}, 20, 20)}}");
    for contents in [
        idx(0x08, &[ROWS as u32, 20, 20], &bytes),
        npy_with_header(&fortran, &bytes),
    ] {
        let path = &files.write("data", contents);
        let source = DataSource {
            labels: Some(labels),
            ..source(&files, path, &[])
        };
        let choices = TrainingChoices {
            weights_file: Some(weights),
            ..files.choices
        };
        assert_as_whole(&files, &source, &choices);
        let labels = Some(&*files.write("few", "1\n2\n"));
        assert_refused(
            converted(
                &files,
                &DataSource { labels, ..source },
                Encoding::Learn(&choices),
            ),
            "expected 3000 labels",
        );
    }
}

#[test]
fn sparse_matrices_in_every_form() {
    // So many rows are sorted in two bands, even with few entries.
    const ROWS: i32 = 750_000;
    let files = files();
    let labels = &files.write("labels", idx(0x08, &[ROWS as u32], &vec![1; ROWS as usize]));
    let rows = [ROWS - 1, 0, 400_000, 0];
    let offsets: Vec<i32> = (0..=ROWS).map(|row| row / 187_500).collect();
    for (format, arrays) in [
        ("coo", [("row.npy", &rows[..]), ("col.npy", &[1, 1, 0, 0])]),
        ("csc", [("indptr.npy", &[0, 3, 4]), ("indices.npy", &rows)]),
        (
            "csr",
            [("indptr.npy", &offsets), ("indices.npy", &[1, 1, 0, 0])],
        ),
    ] {
        let path = &files.write(
            "data",
            npz(format, [ROWS, 2], arrays, &[1.0, 2.0, 3.0, 4.0]),
        );
        let source = DataSource {
            labels: Some(labels),
            ..source(&files, path, &[])
        };
        let choices = &files.choices;
        let (_, expected) = read_training(&source, choices).unwrap();
        let path = converted(&files, &source, Encoding::Learn(choices)).unwrap();
        let (_, found) = open(&files, &path).unwrap();
        assert!(
            found.features.storage() == expected.features.storage(),
            "{format}"
        );
    }
}

#[test]
fn a_large_array_is_mapped_and_checked() {
    let (files, rows) = (files(), 1 << 10);
    let array = npy("|u1", &format!("({rows}, 32768)"), &vec![7; rows << 15]);
    let labels = || "0\n1\n".repeat(rows / 2);
    let (_, examples) = files.labelled(&array, labels()).unwrap();
    assert_eq!(examples.features.borrowed().unwrap().rows(), rows);
    assert_refused(
        files.labelled(&array[..array.len() - 1], labels()),
        "cut off",
    );
}

#[test]
fn other_rows_must_be_encoded_alike() {
    let (files, y) = (files(), &["y".to_owned()]);
    let learn = |name, contents| {
        let path = &files.write(name, contents);
        converted(
            &files,
            &source(&files, path, y),
            Encoding::Learn(&files.choices),
        )
        .unwrap()
    };
    let train = learn("train", "x,c,y\n1,p,a\n3,q,b\n");
    let (schema, _) = open(&files, &train).unwrap();
    let later = "y,c,x\nb,q,4\nnew,p,0\na,r,2\n";
    let read = |path: PathBuf| files.to_score(&schema, std::fs::read(path).unwrap(), &[]);
    assert_refused(read(learn("later", later)), "--like");

    let path = &files.write("later", later);
    let like = converted(&files, &source(&files, path, &[]), Encoding::Like(&train)).unwrap();
    let examples = read(like).unwrap();
    assert_eq!(features(&examples), [2.0, 0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_eq!(examples.targets, TargetValues::Classes(vec![1, 0].into()));
    assert_eq!(examples.unseen, 1);

    let with = |choices| read_training(&source(&files, &train, y), &choices);
    let usual = TrainingChoices::default();
    assert!(
        with(TrainingChoices {
            categorical: &["c".into()],
            ..usual
        })
        .is_ok()
    );
    for (choices, option) in [
        (
            TrainingChoices {
                ignore: &["c".into()],
                ..usual
            },
            "--ignore",
        ),
        (
            TrainingChoices {
                no_intercept: true,
                ..usual
            },
            "--no-intercept",
        ),
        (
            TrainingChoices {
                task: Some(Task::Regression),
                ..usual
            },
            "--task regression",
        ),
    ] {
        let outcome = read_training(&source(&files, &train, y), &choices);
        assert_refused(outcome, &format!("give {option} to asvrg convert"));
    }
}

/// Written by `asvrg convert` from `shop,width,w,size` rows `north,1,1,small`, `south,,2,large` and
/// `north,3,0.5,large`, with `--target size --weight w --model fm`.
const VERSION_1: &[u8] = include_bytes!("fixtures/table-v1.asvrg");

#[test]
fn a_file_of_version_1_still_opens() {
    let (schema, examples) = files().table(VERSION_1, &[]).unwrap();
    assert_eq!(
        names(&schema),
        ["shop=north", "shop=south", "width", "width missing"]
    );
    let (low, high) = (f64::from(-(0.5_f32.sqrt())), f64::from(2_f32.sqrt()));
    assert_eq!(
        features(&examples),
        [1.0, 0.0, low, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, high, 0.0]
    );
    assert_eq!(
        examples.targets,
        TargetValues::Classes(vec![1, 0, 0].into())
    );
    assert_eq!(examples.weights, Some(vec![1.0, 2.0, 0.5].into()));
}

#[test]
fn a_file_that_is_cut_off_damaged_or_newer_is_refused() {
    let files = files();
    for at in (16..VERSION_1.len()).step_by(7) {
        assert_refused(files.table(&VERSION_1[..at], &[]), "cut off or damaged");
        let mut damaged = VERSION_1.to_vec();
        damaged[at] ^= 4;
        assert_refused(files.table(damaged, &[]), "cut off or damaged");
    }
    let newer = [&VERSION_1[..8], &[2], &VERSION_1[9..]].concat();
    assert_refused(files.table(newer, &[]), "format version 2");
}
