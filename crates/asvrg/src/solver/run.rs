//! The outer loop behind every solver: snapshot, inner epoch, judgement.

use std::borrow::Cow;
use std::time::Instant;

use super::checkpoint::Checkpoint;
use super::control::{Control, Next, Origin, Standing, Verdict};
use super::curvature::Curvature;
use super::engine::{Engine, Epoch, Exact, Place};
use super::report::{Delay, Phase, Record, Report, StopReason, TheoryUsed};
use super::{Ledger, Measure, Monitor, Setup};
use crate::random::{Key, Stream};
use crate::real::Real;
use crate::{Error, Result};

/// Minimises the engine's objective from `x`, as one stage of a fit.
pub(crate) fn run<T: Real>(
    engine: &mut dyn Engine<T>,
    x: &mut [T],
    setup: &Setup,
    monitor: &mut Monitor,
    ledger: &mut Ledger,
) -> Result<Report> {
    run_scored(engine, &|_| None, x, setup, monitor, ledger)
}

/// As [`run`], with a `score` of any x for a monitor that wants one.
pub(crate) fn run_scored<T: Real>(
    engine: &mut dyn Engine<T>,
    score: &dyn Fn(&[T]) -> Option<f64>,
    x: &mut [T],
    setup: &Setup,
    monitor: &mut Monitor,
    ledger: &mut Ledger,
) -> Result<Report> {
    let sampled = engine.sampled_objective(x)?;
    if !sampled.is_finite() {
        return Err(Error::Data(format!(
            "the objective is {sampled} at the starting point"
        )));
    }
    let validation = engine
        .validation_loss(x)?
        .filter(|_| !monitor.cancel.is_set());
    let objective = ledger
        .trace
        .last()
        .map_or(sampled, |last| last.objective / engine.reported_scale());
    let standing = Standing {
        objective,
        sampled,
        validation,
        exact: None,
    };
    let mut run = Run {
        kept: Point {
            x: x.to_vec(),
            standing,
            measured: None,
        },
        best: Best::None,
        engine,
        score,
        x,
        setup,
        monitor,
        ledger,
        epochs: 0,
    };
    // An earlier stage may have used the whole budget.
    if !run.ledger.trace.is_empty() && setup.updates_in(run.passes_left()) == 0 {
        return run.finish(StopReason::PassLimit, None);
    }
    let mut control = run.begin()?;
    run.resume(&mut control)?;
    let stop_reason = run.iterate(&mut control);
    run.roll_back(control.prefers_best(&run.kept.standing));
    if let Err(Error::Diverged { step, suggestion }) = stop_reason {
        let stable = run.engine.curvature(run.x)?.cautious_step(setup.workers);
        return Err(Error::Diverged {
            step,
            suggestion: suggestion.min(stable),
        });
    }
    run.finish(stop_reason?, control.theory(setup))
}

/// A point that the fit can return to.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Point<T> {
    x: Vec<T>,
    standing: Standing,
    /// The last full gradient taken here, whether for a snapshot or only for the trace.
    measured: Option<Exact>,
}

/// The point that the control last called the best.
enum Best<T> {
    None,
    /// It usually is the kept one, which then needs no copy.
    Kept,
    Earlier(Point<T>),
}

struct Run<'a, 'm, T> {
    engine: &'a mut dyn Engine<T>,
    score: &'a dyn Fn(&[T]) -> Option<f64>,
    setup: &'a Setup,
    monitor: &'a mut Monitor<'m>,
    ledger: &'a mut Ledger,
    /// The vector that the workers update. Between epochs it equals `kept.x`.
    x: &'a mut [T],
    kept: Point<T>,
    best: Best<T>,
    epochs: u64,
}

impl<T: Real> Run<'_, '_, T> {
    fn begin(&mut self) -> Result<Control> {
        if self.setup.is_preconditioned() {
            self.engine
                .adapt(self.x, self.setup.key.stream(Stream::Adaptation));
        }
        let standing = self.kept.standing;
        // The probe is serial work. With a given step it only sets a scale, which f can do too.
        let probe = self.setup.is_auto()
            || self.setup.options.step.fixed().is_none()
            || self.engine.needs_curvature()
            || !standing.sampled.is_normal();
        let origin = Origin {
            standing,
            trained: self.ledger.untrained.is_some(),
            untrained: *self.ledger.untrained.get_or_insert(standing.sampled),
            curvature: if probe {
                self.engine.curvature(self.x)?
            } else {
                Curvature::default()
            },
            landscape: self.engine.landscape(),
            lipschitz: self.engine.lipschitz(),
            epsilon: T::epsilon().wide(),
        };
        let control = Control::new(self.setup, origin)?;
        if origin.trained {
            self.best = Best::Kept;
        } else {
            self.record(Phase::Start, control.first_step(), self.cost())?;
        }
        Ok(control)
    }

    fn iterate(&mut self, control: &mut Control) -> Result<StopReason> {
        let first = self.cost();
        while !self.monitor.cancel.is_set() {
            self.checkpoint(control)?;
            let (allowed, affordable) = (self.passes_left(), self.passes_in_time(first));
            match control.plan(self.setup, &self.kept.standing, allowed.min(affordable)) {
                Next::Snapshot => self.snapshot()?,
                Next::Curvature => control.take_curvature(self.engine.curvature(self.x)?),
                Next::Run(epoch) => self.epoch(&epoch, control)?,
                Next::Stop(StopReason::PassLimit) if affordable < allowed => break,
                Next::Stop(reason) => return Ok(reason),
            }
        }
        Ok(if self.monitor.cancel.was_asked() {
            StopReason::Cancelled
        } else {
            StopReason::TimeLimit
        })
    }

    /// The passes that fit before the deadline, at the pace since `first` and with a margin.
    fn passes_in_time(&self, first: Cost) -> f64 {
        let now = self.cost();
        match self.monitor.cancel.seconds_left() {
            // A plan that bends to the clock would not be the one that a resumed fit should follow.
            Some(left) if now.passes > first.passes && !self.monitor.is_checkpointing() => {
                let spent = now.seconds - first.seconds;
                (0.95 * left - 0.05 * spent).max(0.0) * (now.passes - first.passes) / spent
            }
            _ => f64::INFINITY,
        }
    }

    fn checkpoint(&mut self, control: &Control) -> Result<()> {
        if !(self.setup.is_last_stage && self.monitor.checkpoint_is_due()) {
            return Ok(());
        }
        let checkpoint = Checkpoint {
            sizes: Checkpoint::<T>::sizes(self.setup, self.x.len()),
            seconds: self.cost().seconds,
            epochs: self.epochs,
            ledger: Cow::Borrowed(self.ledger),
            kept: Cow::Borrowed(&self.kept),
            best: match &self.best {
                Best::None => None,
                Best::Kept => Some(Cow::Borrowed(&self.kept)),
                Best::Earlier(point) => Some(Cow::Borrowed(point)),
            },
            control: Cow::Borrowed(control),
            engine: self.engine.save(),
        };
        self.monitor.store(&checkpoint.encode()?)
    }

    fn resume(&mut self, control: &mut Control) -> Result<()> {
        let Some(bytes) = self.monitor.resumed().filter(|_| self.setup.is_last_stage) else {
            return Ok(());
        };
        let saved = Checkpoint::<T>::decode(bytes, self.setup, self.x.len())?;
        let sound = [Some(&*saved.kept), saved.best.as_deref()]
            .into_iter()
            .flatten()
            .all(|point| point.x.len() == self.x.len());
        let restored = self.engine.restore(&saved.engine).filter(|()| sound);
        restored.ok_or_else(|| Error::Checkpoint("it is from another kind of fit".into()))?;
        self.kept = saved.kept.into_owned();
        self.best = (saved.best).map_or(Best::None, |best| Best::Earlier(best.into_owned()));
        (*control, self.epochs) = (saved.control.into_owned(), saved.epochs);
        *self.ledger = saved.ledger.into_owned().resumed_after(saved.seconds);
        self.x.copy_from_slice(&self.kept.x);
        if self.kept.standing.exact.is_some() {
            self.engine.full_gradient(self.x, self.noise(), true)?;
        }
        Ok(())
    }

    fn passes_left(&self) -> f64 {
        self.setup.stage_limit - self.ledger.passes
    }

    fn snapshot(&mut self) -> Result<()> {
        if let Some(exact) = self.full_gradient(true)? {
            self.kept.standing.exact = Some(exact);
            self.kept.standing.objective = exact.objective;
            self.kept.measured = Some(exact);
            let (objective, gradient_norm, _) = self.figures();
            if let Some(record) = self.ledger.trace.last_mut() {
                (record.objective, record.gradient_norm) = (objective, gradient_norm);
            }
        }
        Ok(())
    }

    fn epoch(&mut self, epoch: &Epoch, control: &mut Control) -> Result<()> {
        if self.setup.is_preconditioned() && self.epochs > 0 {
            let key = self.setup.key.stream(Stream::Adaptation).child(self.epochs);
            self.engine.adapt(self.x, key);
        }
        let place = Place {
            updates_before: self.ledger.total.updates,
            noise: self.noise(),
        };
        let tally = self.engine.inner_epoch(self.x, epoch, place)?;
        self.ledger.total = self.ledger.total.merge(tally);
        self.ledger.passes += self.setup.passes_in(tally.updates);
        self.epochs += 1;
        let finite = settle(self.x);
        let cost = self.cost();

        // A textbook solver has no use for the snapshot after its last epoch, so it is not charged.
        let room_for_more = self.setup.updates_in(self.passes_left() - 1.0) > 0;
        let charged = self.setup.is_auto() || room_for_more;
        let exact = match epoch.checked {
            true => self.full_gradient(charged)?,
            false => None,
        };
        let estimate = if finite {
            tally.mean(tally.objective)
        } else {
            f64::NAN
        };
        let standing = Standing {
            objective: exact
                .filter(|_| finite)
                .map_or(estimate, |exact| exact.objective),
            sampled: self.engine.sampled_objective(self.x)?,
            validation: self.engine.validation_loss(self.x)?,
            exact: exact.filter(|_| charged),
        };
        if self.monitor.cancel.is_set() {
            // The epoch cannot be judged. With nothing better to return, keep what it seems to gain.
            if matches!(self.best, Best::None)
                && standing.objective.is_finite()
                && standing.sampled < self.kept.standing.sampled
            {
                self.kept = Point {
                    x: self.x.to_vec(),
                    standing: Standing {
                        validation: None,
                        ..standing
                    },
                    measured: None,
                };
            }
            return Ok(());
        }

        let verdict = control.judge(self.setup, epoch, &tally, &standing)?;
        let phase = match verdict {
            Verdict::Keep | Verdict::Best => {
                if verdict == Verdict::Best {
                    self.best = Best::Kept;
                } else if let Best::Kept = self.best {
                    self.best = Best::Earlier(self.kept.clone());
                }
                self.kept.x.copy_from_slice(self.x);
                (self.kept.standing, self.kept.measured) = (standing, exact);
                if epoch.variance_reduced {
                    Phase::VarianceReduced
                } else {
                    Phase::Stochastic
                }
            }
            Verdict::Undo | Verdict::ReturnToBest => {
                self.roll_back(verdict == Verdict::ReturnToBest);
                Phase::RolledBack
            }
        };
        self.record(phase, epoch.step, cost)
    }

    fn roll_back(&mut self, to_best: bool) {
        if to_best && let Best::Earlier(best) = &self.best {
            self.kept.clone_from(best);
        }
        self.kept.standing.exact = None;
        self.x.copy_from_slice(&self.kept.x);
    }

    /// The full gradient at x, unless the fit is cancelled meanwhile: a snapshot if `charged`,
    /// and otherwise a measurement that costs the fit neither passes nor time.
    fn full_gradient(&mut self, charged: bool) -> Result<Option<Exact>> {
        let began = Instant::now();
        let exact = self.engine.full_gradient(self.x, self.noise(), charged)?;
        if charged {
            self.ledger.passes += 1.0;
        } else {
            self.ledger.started += began.elapsed();
        }
        Ok((!self.monitor.cancel.for_sweep(charged).is_set()).then_some(exact))
    }

    fn measure_if(&mut self, wanted: bool) -> Result<()> {
        if wanted && self.kept.measured.is_none() {
            self.kept.measured = self.full_gradient(false)?;
        }
        Ok(())
    }

    /// The seed for the terms' own randomness in the coming epoch and its snapshot.
    fn noise(&self) -> Key {
        self.setup.key.stream(Stream::Noise).child(self.epochs)
    }

    fn cost(&self) -> Cost {
        Cost {
            passes: self.ledger.passes,
            seconds: self.ledger.started.elapsed().as_secs_f64(),
        }
    }

    /// The kept point's objective, gradient norm and validation loss, in the user's units.
    fn figures(&self) -> (f64, Option<f64>, Option<f64>) {
        let Point {
            standing, measured, ..
        } = &self.kept;
        let scale = self.engine.reported_scale();
        (
            scale * measured.map_or(standing.objective, |exact| exact.objective),
            measured.map(|exact| exact.reported_norm),
            standing.validation.map(|loss| scale * loss),
        )
    }

    fn record(&mut self, phase: Phase, step: f64, Cost { passes, seconds }: Cost) -> Result<()> {
        self.measure_if(self.setup.options.measure == Measure::Every)?;
        let (objective, gradient_norm, validation_loss) = self.figures();
        let record = Record {
            passes,
            pass_limit: self.setup.pass_limit,
            updates: self.ledger.total.updates,
            seconds,
            objective,
            gradient_norm,
            validation_loss,
            step,
            phase,
        };
        self.monitor.tell(&record);
        self.monitor
            .tell_score(passes, || (self.score)(&self.kept.x));
        self.ledger.trace.push(record);
        Ok(())
    }

    fn finish(mut self, stop_reason: StopReason, theory: Option<TheoryUsed>) -> Result<Report> {
        self.measure_if(self.setup.options.measure != Measure::Never)?;
        let (objective, gradient_norm, validation_loss) = self.figures();
        let Cost { passes, seconds } = self.cost();
        let (trace, auto) = (&self.ledger.trace, self.setup.is_auto());
        let step = if auto { trace.first() } else { trace.last() };
        Ok(Report {
            stop_reason,
            objective,
            gradient_norm,
            validation_loss,
            held_out: None,
            passes,
            seconds,
            step: step.map_or(0.0, |record| record.step),
            theory,
            solver: self.setup.options.solver,
            batch: self.setup.batch,
            threads: self.setup.threads,
            workers: self.setup.workers,
            delay: Delay {
                mean: self.ledger.total.mean(self.ledger.total.delay),
                max: self.ledger.total.max_delay,
            },
            trace: self.ledger.trace.clone(),
        })
    }
}

#[derive(Clone, Copy)]
struct Cost {
    passes: f64,
    seconds: f64,
}

/// Zeroes what is on its way to becoming subnormal, and so slow, and tells whether x is finite.
fn settle<T: Real>(x: &mut [T]) -> bool {
    let negligible = T::min_positive_value().sqrt();
    x.iter_mut().fold(true, |finite, value| {
        *value = std::hint::select_unpredictable(value.abs() < negligible, T::zero(), *value);
        finite & value.is_finite()
    })
}
