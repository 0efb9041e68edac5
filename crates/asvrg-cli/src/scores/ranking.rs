//! The area under the ROC curve, exactly or in bounded memory.

/// The scores of the rows that a class or label applies to, and of the others.
pub(super) struct Ranking {
    sides: [Side; 2],
    capacity: usize,
}

/// A score at level k stands for 2ᵏ. When a level is full, every other one of its sorted scores
/// moves up, which shifts any rank by no more than one part in the level's capacity.
#[derive(Default)]
struct Side {
    levels: Vec<Vec<f64>>,
    halvings: usize,
}

impl Ranking {
    /// It is exact while neither side has reached `capacity`, which must be even.
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            sides: Default::default(),
            capacity,
        }
    }

    pub(super) fn add(&mut self, score: f64, applies: bool) {
        self.sides[usize::from(applies)].add(0, &[score], self.capacity);
    }

    /// The chance that a positive row ranks above a negative one, with ties counting half.
    pub(super) fn auc(self) -> Option<f64> {
        let [negatives, positives] = self.sides.map(Side::sorted);
        let mut half_wins = 0.0;
        for (weight, positives) in &positives {
            for (other_weight, negatives) in &negatives {
                half_wins += weight * other_weight * count_half_wins(positives, negatives);
            }
        }
        let total = |side: &[(f64, Vec<f64>)]| -> f64 {
            (side
                .iter()
                .map(|(weight, scores)| weight * scores.len() as f64))
            .sum()
        };
        let pairs = total(&positives) * total(&negatives);
        (pairs > 0.0).then(|| half_wins / (2.0 * pairs))
    }
}

impl Side {
    #[inline]
    fn add(&mut self, level: usize, scores: &[f64], capacity: usize) {
        if level == self.levels.len() {
            self.levels.push(Vec::new());
        }
        self.levels[level].extend(scores);
        if self.levels[level].len() >= capacity {
            self.halve(level, capacity);
        }
    }

    fn halve(&mut self, level: usize, capacity: usize) {
        let mut scores = std::mem::take(&mut self.levels[level]);
        scores.sort_unstable_by(f64::total_cmp);
        // Keeping the lower and the upper of each pair in turn, the errors cancel.
        self.halvings += usize::from(level == 0);
        let first = (self.halvings >> level) % 2;
        let kept: Vec<f64> = scores.into_iter().skip(first).step_by(2).collect();
        self.add(level + 1, &kept, capacity);
    }

    /// Each level with its weight.
    fn sorted(mut self) -> Vec<(f64, Vec<f64>)> {
        (self.levels.iter_mut()).for_each(|scores| scores.sort_unstable_by(f64::total_cmp));
        (0..)
            .map(|level| 2_f64.powi(level))
            .zip(self.levels)
            .collect()
    }
}

/// Both are sorted.
fn count_half_wins(positives: &[f64], negatives: &[f64]) -> f64 {
    let (mut below, mut not_above, mut half_wins) = (0, 0, 0.0);
    for &positive in positives {
        below += (negatives[below..]
            .iter()
            .take_while(|&&other| other < positive))
        .count();
        not_above += (negatives[not_above..]
            .iter()
            .take_while(|&&other| other <= positive))
        .count();
        half_wins += (below + not_above) as f64;
    }
    half_wins
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_capacity_comes_close_to_counting_every_pair() {
        let applies = |row: usize| row < 1000;
        let score = |row: usize| (row * 7919 % 1013 + if applies(row) { 300 } else { 0 }) as f64;
        let wins = |a: usize| {
            (1000..4000).map(move |b| match score(a).total_cmp(&score(b)) {
                std::cmp::Ordering::Equal => 0.5,
                order => f64::from(order.is_gt()),
            })
        };
        let expected = (0..1000).flat_map(wins).sum::<f64>() / 3e6;
        for (capacity, tolerance) in [(4000, 1e-12), (256, 3e-3)] {
            let mut ranking = Ranking::new(capacity);
            (0..4000).for_each(|row| ranking.add(score(row), applies(row)));
            assert!((ranking.auc().unwrap() - expected).abs() < tolerance);
        }
    }
}
