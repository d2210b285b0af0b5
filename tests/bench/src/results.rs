//! The figures of one workload, and their table.

use std::fmt;

use crate::{
    contestants::Contestant,
    loads::TooSlow,
    spread::{Spread, rounded},
    workloads::Workload,
};

pub struct Results {
    pub workload: Workload,
    pub rows: Vec<Row>,
}

pub struct Row {
    pub contestant: Contestant,
    /// Each round's figures, or `None` if the contestant was too slow to set up.
    pub rounds: Option<Vec<Vec<f64>>>,
}

impl Results {
    pub fn row(&self, name: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.contestant.name == name)
    }

    /// The row with the best median of `figure`, among those whose contestant `counts`.
    pub fn best(&self, figure: usize, counts: impl Fn(&Contestant) -> bool) -> Option<&Row> {
        let sign = if self.workload.figures[figure].more_is_better {
            1.0
        } else {
            -1.0
        };
        let rows = self.rows.iter().filter(|row| counts(&row.contestant));
        let merits = rows.filter_map(|row| Some((row, sign * row.median(figure)?)));
        Some(merits.max_by(|a, b| a.1.total_cmp(&b.1))?.0)
    }
}

#[cfg(test)]
impl Results {
    /// Only these contestants ran, and those without figures were too slow to set up.
    pub fn of_one_round(name: &str, figures: &[(&str, &[f64])]) -> Self {
        let mut workloads = crate::workloads::all().into_iter();
        let workload = workloads.find(|it| it.name == name).unwrap();
        let rows = workload.contestants().into_iter().filter_map(|contestant| {
            let (_, values) = figures.iter().find(|(name, _)| *name == contestant.name)?;
            let rounds = (!values.is_empty()).then(|| vec![values.to_vec()]);
            Some(Row { contestant, rounds })
        });
        let rows = rows.collect();
        Self { workload, rows }
    }
}

impl Row {
    pub fn new(contestant: Contestant) -> Self {
        let rounds = Some(Vec::new());
        Self { contestant, rounds }
    }

    pub fn median(&self, figure: usize) -> Option<f64> {
        Some(Spread::of(self.series(figure))?.median)
    }

    /// One figure, from each round.
    pub fn series(&self, figure: usize) -> Vec<f64> {
        self.rounds
            .iter()
            .flatten()
            .map(|all| all[figure])
            .collect()
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Workload {
            name,
            about,
            rounds,
            duration,
            figures,
            ..
        } = &self.workload;
        writeln!(f, "{name}: {about} ({rounds} x {duration:?})")?;
        let ours = || self.rows.iter().filter(|row| row.contestant.is_ours());
        for (index, figure) in figures.iter().enumerate() {
            let titles = ours().map(|row| format!("{} / it", row.contestant.name));
            let sense = if figure.more_is_better {
                ""
            } else {
                "(less is better)"
            };
            line(f, sense, std::iter::once(figure.title()).chain(titles))?;
            for row in &self.rows {
                let series = row.series(index);
                let own = Spread::of(series.clone()).map_or(TooSlow.to_string(), cell);
                let ratios = ours().map(|ours| Spread::of_ratios(&ours.series(index), &series));
                let ratios = ratios.map(|ratio| ratio.map(cell).unwrap_or_default());
                line(f, row.contestant.name, std::iter::once(own).chain(ratios))?;
            }
        }
        Ok(())
    }
}

fn line(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    cells: impl Iterator<Item = String>,
) -> fmt::Result {
    let cells: String = cells.map(|cell| format!("{cell:<24}")).collect();
    writeln!(f, "  {name:<19}{}", cells.trim_end())
}

fn cell(spread: Spread) -> String {
    let [least, median, most] = [spread.least, spread.median, spread.most].map(rounded);
    if !spread.median.is_finite() {
        "-".into()
    } else if least == most {
        median
    } else {
        format!("{median:<5} ({least}-{most})")
    }
}
