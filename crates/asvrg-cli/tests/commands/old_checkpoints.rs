//! Checkpoints of state version 1, each from early in a fit by asvrg 0.1.0. They must keep opening.
//!
//! A checkpoint is tied to its rows, so the two files below must stay as they are.

use std::path::Path;

use crate::support::Sandbox;

/// A directory with the same rows as `rows.csv` and as `rows.svm`.
fn sandbox() -> Sandbox {
    let (mut table, mut libsvm) = ("a,b,colour,side\n".to_owned(), String::new());
    for row in 0..600 {
        let (a, b, colour) = (row * 37 % 101, row * 53 % 103, row % 3);
        let label = usize::from(a + if colour == 0 { 20 } else { 0 } > b + 5);
        let (name, side) = (["red", "green", "blue"][colour], ["below", "above"][label]);
        table += &format!("{a},{b},{name},{side}\n");
        let (colour, noise) = (3 + colour, 6 + row % 50);
        libsvm += &format!("{label} 1:{a}e-2 2:{b}e-2 {colour}:1 {noise}:1\n");
    }
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", table);
    sandbox.write("rows.svm", libsvm);
    sandbox
}

/// The objective of the resumed fit, and that of a new one.
#[track_caller]
fn resume(name: &str, options: &str) -> [f64; 2] {
    let sandbox = sandbox();
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/commands/fixtures");
    let fixture = fixtures.join(format!("{name}-v1.checkpoint"));
    std::fs::copy(fixture, sandbox.path("state")).unwrap();

    let train = format!("train {options} --seed 1 --threads 1 -o model");
    let resumed = sandbox.json(&format!("{train} --resume state"));
    let accuracy = resumed["scores"]["train"]["accuracy"].as_f64().unwrap();
    assert!(accuracy > 0.96, "{name}: {accuracy}");
    [resumed, sandbox.json(&train)].map(|report| report["objective"].as_f64().unwrap())
}

#[test]
fn a_network_resumes() {
    resume("mlp", "rows.csv --target side --hidden 8 --batch 16");
}

#[test]
fn a_factorization_machine_resumes() {
    let options = "rows.csv --target side --model fm --rank 2 --passes 300";
    resume("fm", options);
    // This one has settled its penalty in trials.
    resume("fm-trials", &options.replace("300", "600 --holdout 0.1"));
}

#[test]
fn linear_models_resume_to_the_optimum() {
    for (name, options) in [
        ("linear-l2", "rows.svm --l2 1e-4"),
        ("linear-l1", "rows.svm --l1 1e-3"),
        (
            "linear-dense",
            "rows.csv --target side --model linear --l2 1e-4",
        ),
    ] {
        let [resumed, new] = resume(name, options);
        assert!((resumed / new - 1.0).abs() < 1e-4, "{name}: {resumed}");
    }
}
