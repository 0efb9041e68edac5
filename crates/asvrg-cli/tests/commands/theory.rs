//! `asvrg theory`, and `train --step theory`.

use crate::support::{Sandbox, assert_near};

const MNIST: &str = "theory --samples 60000 --lipschitz 1";

#[test]
fn the_delay_decides_the_theorem() {
    let sandbox = Sandbox::new();
    for (choice, theorem, step) in [
        ("--delay 39", "1", 1.7462e-5),
        ("--delay 20 --theorem 2", "2", 6.433e-6),
        ("--delay 64", "2", 1.7462e-5 / 4.0),
    ] {
        let found = sandbox.json(&format!("{MNIST} {choice}"));
        assert_eq!(found["theorem"], theorem);
        assert_eq!(found["epoch_length"], 60_000);
        assert_near(&[found["step"].as_f64().unwrap()], &[step], 1e-9);
    }
}

#[test]
fn a_gap_gives_the_bound_and_the_updates_needed() {
    // n^α/ν = 100/0.005.
    let problem = "theory --samples 1000 --delay 5 --lipschitz 1 --mu 0.015";
    let line = format!("{problem} --gap 2 --updates 80000 --epsilon 0.5 --eta 0.25");
    let sandbox = Sandbox::new();
    let found = sandbox.json(&line);
    let figures = ["bound", "updates_needed"].map(|name| found[name].as_f64().unwrap());
    assert_near(&figures[..1], &[0.5], 1e-12);
    assert_near(&figures[1..], &[320_000.0], 1.0);
    assert!(sandbox.run(&line).contains("20000·Δ/K = 0.5000"));
}

#[test]
fn a_violated_condition_is_named() {
    let sandbox = Sandbox::new();
    for (arguments, condition) in [
        ("--delay 60001", "τ ≤ m"),
        ("--delay 40 --theorem 1", "τ ≤ n^(α/2)"),
        ("--delay 1 --mu 0.125", "1/(8e(e − 1))"),
        ("--delay 1 --alpha -1", "(0, 1]"),
        ("--delay 1 --rho1 1", "above 1"),
        ("--delay 4000 --rho1 5", "invalid ρ₁"),
        ("--delay 64 --alpha 0.01 --beta 0.01", "invalid β"),
        ("--delay 1 --gap 1 --epsilon 1 --eta 1", "(0, 1)"),
    ] {
        sandbox.assert_refused(&format!("{MNIST} {arguments}"), condition);
    }
}

#[test]
fn train_takes_the_theorys_step_and_says_where_l_came_from() {
    let sandbox = Sandbox::new();
    let train =
        "train rows.csv --target side --hidden 4 --passes 4 --step theory --simulate-workers 3";
    let given = sandbox.json(&format!("{train} --lipschitz 2"));
    let expected = sandbox.json("theory --samples 144 --delay 3 --lipschitz 2");
    assert_eq!(given["step"], expected["step"]);
    assert_eq!(given["theory"]["lipschitz_source"], "given");

    let estimated = sandbox.command(train).output().unwrap();
    assert!(String::from_utf8_lossy(&estimated.stderr).contains("estimated at the starting point"));
    sandbox.assert_refused(
        "train rows.csv --target side --lipschitz 2",
        "--step theory",
    );
    sandbox.assert_refused(&format!("{train} --solver hogwild"), "variance-reduced");
}
