//! The median and the range of some figures.

#[derive(Debug, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// `None` if there are no values.
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        Some(Self {
            least: values[0],
            median: values[last / 2].midpoint(values[last.div_ceil(2)]),
            most: values[last],
        })
    }

    /// Dividing within a round cancels the machine's drift between rounds.
    pub fn of_ratios(ours: &[f64], theirs: &[f64]) -> Option<Self> {
        Self::of(ours.iter().zip(theirs).map(|(a, b)| a / b).collect())
    }
}

/// Writes about three significant digits, or all before the point.
pub fn rounded(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_taken_within_rounds() {
        let spread = Spread::of_ratios(&[10.0, 20.0, 90.0], &[2.0, 20.0, 10.0]).unwrap();
        assert_eq!((spread.least, spread.median, spread.most), (1.0, 5.0, 9.0));
    }

    #[test]
    fn an_even_count_has_its_median_between_the_middle_two() {
        assert_eq!(Spread::of(vec![9.0, 1.0, 4.0, 2.0]).unwrap().median, 3.0);
    }
}
