//! Every kernel runs on a thread's usual stack. `test.sh` also runs this without optimisation, as a
//! user's debug build is, where each inlined call takes stack of its own.

use asvrg::{Dataset, FmConfig, LinearConfig, Matrix, MlpConfig, Monitor, Options, Targets};

#[test]
fn every_model_fits_in_half_a_megabyte_of_stack() {
    let x: Vec<f32> = (0..120).map(|i| (i as f32).sin().max(0.0)).collect();
    let labels: Vec<u32> = (0..40).map(|row| row % 3).collect();
    let targets = Targets::Classes {
        labels: &labels,
        classes: 3,
    };
    let data = Dataset::new(Matrix::new(&x, 3).unwrap(), targets).unwrap();
    let options = Options {
        passes: Some(2.0),
        ..Options::default()
    };
    let fit_all = || {
        let monitor = &mut Monitor::default();
        [
            (MlpConfig::default().fit(&data, None, &options, monitor)).map(|fit| fit.1),
            (LinearConfig::default().fit(&data, None, &options, monitor)).map(|fit| fit.1),
            (FmConfig::default().fit(&data, None, &options, monitor)).map(|fit| fit.1),
        ]
    };
    let reports = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(1 << 19);
        thread.spawn_scoped(scope, fit_all).unwrap().join().unwrap()
    });
    assert!(
        reports
            .into_iter()
            .all(|report| report.unwrap().passes > 1.0)
    );
}
