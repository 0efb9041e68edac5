//! `asvrg convert`, and the commands that map its files.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Sandbox, stdout};

#[test]
fn converted_rows_train_score_and_predict_like_their_original() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("convert - --target side -o rows.asvrg");
    let mut child = command
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(&sandbox.read("rows.csv")).unwrap();
    drop(input);
    stdout(child.wait_with_output().unwrap());

    for model in ["linear", "fm", "mlp --hidden 8"] {
        let report = sandbox.json(&format!("train rows.asvrg --model {model} --seed 1 -o m"));
        let accuracy = report["scores"]["train"]["accuracy"].as_f64().unwrap();
        assert!(accuracy > 0.9, "{model}: {accuracy}");
        for command in ["predict --proba m", "eval m"] {
            let on = |file| sandbox.run(&format!("{command} {file}"));
            assert_eq!(on("rows.asvrg"), on("rows.csv"));
        }
    }
    sandbox.write("later.csv", "b,a,side\n0.1,0.9,above\n0.9,0.1,below\n");
    sandbox.run("convert later.csv --like m");
    assert_eq!(sandbox.json("eval m later.asvrg")["accuracy"], 1.0);
}

#[test]
fn a_refusal_late_in_the_input_leaves_the_earlier_output() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bad.svm",
        format!("{}1 1:x\n", "1 1:1\n0 2:1\n".repeat(100)),
    );
    sandbox.assert_refused("convert bad.svm -o earlier", "line 201");
    sandbox.run("convert rows.csv --target side");
    sandbox.assert_refused("convert rows.asvrg -o earlier", "converted already");
    sandbox.assert_refused("train rows.asvrg --target a -o earlier", "give --target to");
}

#[test]
#[cfg(target_os = "linux")]
fn an_array_larger_than_the_memory_allowed_is_converted_and_trained_on() {
    const ROWS: usize = 40_000;
    const COLUMNS: usize = 400;
    let sandbox = Sandbox::new();
    let body = |class: u8| f64::from(class).to_le_bytes().repeat(COLUMNS * ROWS / 2);
    let header =
        format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({ROWS}, {COLUMNS})}}");
    let header = format!("{header:<118}");
    let start = [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes()].concat();
    sandbox.write("x.npy", [start, body(0), body(1)].concat());
    sandbox.write(
        "y.csv",
        ["0\n", "1\n"].map(|label| label.repeat(ROWS / 2)).concat(),
    );

    let fit = "--model linear --passes 2 --threads 1 -o m";
    let script = format!(
        "ulimit -d 60000 && $0 train x.npy --labels y.csv {fit} && \
         $0 convert x.npy --labels y.csv --threads 1 && $0 train x.asvrg {fit}"
    );
    let mut shell = std::process::Command::new("sh");
    shell
        .current_dir(sandbox.path(""))
        .args(["-c", &script, env!("CARGO_BIN_EXE_asvrg")]);
    assert_eq!(
        stdout(shell.output().unwrap())
            .matches("accuracy 100.00%")
            .count(),
        2
    );
}
