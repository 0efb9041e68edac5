//! Signals, budgets, checkpoints and limits.
#![cfg(unix)]

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::{QUICK, Sandbox};

/// A fit that would go on for hours.
const ENDLESS: &str =
    "train rows.csv --target side --hidden 4 --solver svrg --batch 8 --passes 1e9 --tol 0";

/// Starts a fit that writes the checkpoint `state`, and waits for the first one.
fn start(sandbox: &Sandbox, line: &str) -> Child {
    let mut command = sandbox.command(&format!("{line} --checkpoint state --checkpoint-every 0"));
    let mut child = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !sandbox.path("state").exists() {
        assert!(child.try_wait().unwrap().is_none() || sandbox.path("state").exists());
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn stop(mut child: Child, signal: &str) -> Option<i32> {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    child.wait().unwrap().code()
}

#[test]
fn a_signal_saves_the_model_under_a_name_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("m.bin", "finished");
    for (signal, status, name) in [
        ("INT", 130, "m-interrupted.bin"),
        ("TERM", 143, "m-interrupted-2.bin"),
    ] {
        assert_eq!(
            stop(start(&sandbox, &format!("{ENDLESS} -o m.bin")), signal),
            Some(status)
        );
        assert_eq!(
            sandbox.json(&format!("inspect {name}"))["training"]["fit"]["stop_reason"],
            "cancelled"
        );
        std::fs::remove_file(sandbox.path("state")).unwrap();
    }
    assert_eq!(sandbox.read("m.bin"), b"finished");
}

#[test]
fn a_signal_while_predicting_leaves_no_file() {
    use std::io::Write;

    let sandbox = Sandbox::new();
    sandbox.run(&format!("train rows.csv --target side {QUICK} -o m"));
    let mut child = sandbox
        .command("predict m - --threads 1 -o out")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    // Once this is through the pipe, the first batch has been written, and the last one waits.
    input
        .write_all(
            format!("0.75,0.25,{}\n", "above".repeat(50))
                .repeat(7000)
                .as_bytes(),
        )
        .unwrap();
    assert_eq!(stop(child, "TERM"), Some(143));
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 2);
}

#[test]
fn a_time_limit_ends_the_fit_normally() {
    let (sandbox, started) = (Sandbox::new(), Instant::now());
    let report = sandbox.json(&format!("{ENDLESS} --time-limit 0.1 -o m"));
    assert!(report["stop_reason"] == "time_limit" && report["model"] == "m");
    assert!(started.elapsed() >= Duration::from_millis(100));
}

#[test]
fn a_killed_fit_resumes_to_the_same_model_and_only_on_the_same_terms() {
    for model in ["--hidden 4", "--model linear", "--model fm"] {
        let sandbox = Sandbox::new();
        let train = format!("train rows.csv --target side {model} --passes 400 --tol 0 --seed 1");
        sandbox.run(&format!("{train} -o whole"));
        stop(start(&sandbox, &format!("{train} -o killed")), "KILL");

        let other_seed = train.replace("--seed 1", "--seed 2");
        sandbox.assert_refused(
            &format!("{other_seed} --resume state -o earlier"),
            "seed was 1, and is now 2",
        );
        sandbox.write(
            "other.csv",
            [sandbox.read("rows.csv"), b"1,0,above\n".into()].concat(),
        );
        let other_rows = train.replace("rows.csv", "other.csv");
        sandbox.assert_refused(
            &format!("{other_rows} --resume state -o earlier"),
            "other data",
        );
        sandbox.assert_refused(
            &format!("{train} --resume whole -o earlier"),
            "not a checkpoint",
        );

        sandbox.assert_refused("inspect state", "this is a checkpoint, not a model");

        sandbox.run(&format!("{train} --resume state -o resumed"));
        assert!(sandbox.read("resumed") == sandbox.read("whole"), "{model}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn under_a_memory_limit_large_input_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("wide.svm", "1 1:1\n0 50000000:1\n");
    for (script, expected) in [
        ("$0 train wide.svm", "more memory"),
        (
            "yes | tr -d '\\n' | $0 train - --target y",
            "line is longer than the limit",
        ),
        (
            "yes $(printf %0999d,1 1) | nl -n rz -s x | $0 train - --target 2",
            "more memory",
        ),
    ] {
        let mut shell = Command::new("sh");
        shell.current_dir(sandbox.path("")).args([
            "-c",
            &format!("ulimit -v 500000; {script} --threads 2"),
            env!("CARGO_BIN_EXE_asvrg"),
        ]);
        let output = shell.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.contains(expected),
            "{script}: {message}"
        );
    }
}
