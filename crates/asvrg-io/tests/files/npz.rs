//! SciPy's sparse matrices.

use crate::support::{Files, assert_refused, features, npy, npz, zip};

const LABELS: &str = "0\n1\n0\n";

fn csr(offsets: &[i32], indices: &[i32], values: &[f32]) -> Vec<u8> {
    npz(
        "csr",
        [3, 2],
        [("indptr.npy", offsets), ("indices.npy", indices)],
        values,
    )
}

#[test]
fn every_form_gives_the_rows_that_scipy_sees() {
    for file in [
        csr(&[0, 2, 2, 3], &[1, 0, 1], &[2.0, 1.0, 3.0]),
        zip(&[("rows.npz", csr(&[0, 2, 2, 3], &[0, 1, 1], &[1.0, 2.0, 3.0]))]),
        npz(
            "csc",
            [3, 2],
            [("indptr.npy", &[0, 1, 3]), ("indices.npy", &[0, 0, 2])],
            &[1.0, 2.0, 3.0],
        ),
        npz(
            "coo",
            [3, 2],
            [("row.npy", &[2, 0, 0, 2]), ("col.npy", &[1, 1, 0, 1])],
            &[1.0, 2.0, 1.0, 2.0],
        ),
        zip(&[("arr_0.npy", npy("|u1", "(3, 2)", &[1, 2, 0, 0, 0, 3]))]),
    ] {
        assert_eq!(
            features(&Files::new().labelled(file, LABELS).unwrap().1),
            [1.0, 2.0, 0.0, 0.0, 0.0, 3.0]
        );
    }
}

#[test]
fn malformed_matrices_are_refused() {
    let sound = csr(&[0, 1, 1, 1], &[0], &[1.0]);
    for (file, expected) in [
        (csr(&[0, 1, 0, 1], &[0], &[1.0]), "its offsets do not fit"),
        (csr(&[0, 1], &[0], &[1.0]), "its offsets do not fit"),
        (csr(&[0, 1, 1, 1], &[2], &[1.0]), "its indices do not fit"),
        (csr(&[0, 1, 1, 1], &[-1], &[1.0]), "out of range"),
        (
            csr(&[0, 1, 1, 1], &[0], &[f32::NAN]),
            "NaN is not a finite number",
        ),
        (
            npz(
                "coo",
                [3, 2],
                [("row.npy", &[3]), ("col.npy", &[0])],
                &[1.0],
            ),
            "its indices do not fit",
        ),
        (
            npz("dia", [3, 2], [("a.npy", &[]), ("b.npy", &[])], &[]),
            ".tocsr()",
        ),
        (
            zip(&[("x.npy", vec![]), ("y.npy", vec![])]),
            "holds 2 files",
        ),
        (
            zip(&[("[Content_Types].xml", vec![]), ("xl", vec![])]),
            "save the table as CSV",
        ),
        (sound[..sound.len() / 2].to_vec(), "cut off"),
    ] {
        assert_refused(Files::new().labelled(file, LABELS), expected);
    }
}
