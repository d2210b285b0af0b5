//! Figures held against their bounds.

/// Runs every case, prints its figures, and then fails if any has fallen short.
#[derive(Default)]
pub struct Verdicts(Vec<String>);

impl Verdicts {
    pub fn at_least(&mut self, case: &str, what: &str, value: f64, least: f64) {
        self.check(
            value >= least,
            format!("{case}: {what} {value:.3} (least {least:.3})"),
        );
    }

    pub fn at_most(&mut self, case: &str, what: &str, value: f64, most: f64) {
        self.check(
            value <= most,
            format!("{case}: {what} {value:.3} (most {most:.3})"),
        );
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    #[track_caller]
    pub fn assert_all_hold(self) {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
    }

    fn check(&mut self, holds: bool, line: String) {
        println!("{} {line}", if holds { "holds" } else { "FAILS" });
        self.0.extend((!holds).then_some(line));
    }
}
