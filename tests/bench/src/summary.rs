//! The Markdown table of targets.

use crate::{
    contestants::Contestant,
    link,
    loads::TooSlow,
    results::{Results, Row},
    spread::{Spread, rounded},
    targets::{self, Against, Target},
};

const HEAD: &str = "\
| Workload | Wire | Target | Reached | Result | sansmux | Raw TCP | Best peer |
| --- | --- | --- | --- | --- | --- | --- | --- |
";

/// Has a row for each target whose contestants ran, and is `None` if there is no such row.
pub fn table(all: &[Results]) -> Option<String> {
    let rows = all.iter().flat_map(|results| {
        let targets = targets::of(&results.workload.name).into_iter();
        targets.filter_map(|target| table_row(results, target))
    });
    let rows: String = rows.collect();
    (!rows.is_empty()).then(|| format!("{HEAD}{rows}"))
}

fn table_row(results: &Results, target: Target) -> Option<String> {
    let figure = results.workload.figures[target.figure];
    let ours = results.row(target.contestant)?;
    let (reached, met) = match reached(results, ours, target) {
        Some(value) if matches!(target.against, Against::Nothing) => {
            (rounded(value), target.is_met_by(value))
        }
        Some(ratio) => (format!("{}×", rounded(ratio)), target.is_met_by(ratio)),
        None if ours.rounds.is_none() => (TooSlow.to_string(), false),
        None => return None,
    };
    let median = |row: Option<&Row>| {
        row.and_then(|row| row.median(target.figure))
            .map_or("-".into(), rounded)
    };
    let peer = results.best(target.figure, Contestant::is_peer);
    let cells = [
        format!("`{}`: {}", results.workload.name, figure.title()),
        target
            .contestant
            .replace("sansmux-", "")
            .replace("http2", "HTTP/2"),
        target.describe(figure.unit),
        reached,
        if met { "met" } else { "**missed**" }.into(),
        median(Some(ours)),
        median(results.row("raw-tcp")),
        median(peer) + &peer.map_or(String::new(), |peer| format!(" ({})", peer.contestant.name)),
    ];
    Some(format!("| {} |\n", cells.join(" | ")))
}

/// Against several contestants, it is the least favourable of the ratios.
fn reached(results: &Results, ours: &Row, target: Target) -> Option<f64> {
    let (figure, rounds) = (target.figure, results.workload.rounds);
    let series_of = |counts: &dyn Fn(&Contestant) -> bool| {
        let rows = results.rows.iter().filter(|row| counts(&row.contestant));
        rows.map(|row| row.series(figure)).collect()
    };
    let divisors: Vec<Vec<f64>> = match target.against {
        Against::BestOf(names, _) => series_of(&|it| names.contains(&it.name)),
        Against::BestPeer => series_of(&Contestant::is_peer),
        Against::Own(_) => vec![ours.series(1)],
        Against::Link => vec![vec![link::LONG.up / 1e6; rounds]],
        Against::Nothing => vec![vec![1.0; rounds]],
    };
    let ratios = (divisors.iter())
        .filter_map(|divisors| Some(Spread::of_ratios(&ours.series(figure), divisors)?.median));
    let more_is_better = results.workload.figures[figure].more_is_better;
    ratios.reduce(if more_is_better { f64::min } else { f64::max })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table of one round, in which only these contestants ran.
    fn table_of(name: &str, figures: &[(&str, &[f64])]) -> String {
        let results = Results::of_one_round(name, figures);
        table(&[results]).unwrap().split_off(HEAD.len())
    }

    #[test]
    fn a_rate_is_held_against_the_fastest_named_peer_and_the_fastest_of_all_is_shown() {
        let figures: &[(_, &[_])] = &[
            ("sansmux-yamux", &[600.0]),
            ("yamux", &[50.0]),
            ("tokio-yamux", &[100.0]),
            ("h2", &[700.0]),
        ];
        let table = table_of("small", figures);
        assert!(
            table.ends_with("| 6.00× | **missed** | 600 | - | 700 (h2) |\n"),
            "{table}"
        );
    }

    #[test]
    fn the_best_latency_is_the_lowest() {
        let figures: &[(_, &[_])] = &[
            ("sansmux-http2", &[22.0]),
            ("raw-tcp", &[20.0]),
            ("yamux", &[37.0]),
            ("h2", &[28.0]),
        ];
        let table = table_of("ping", figures);
        assert!(
            table.ends_with("| 1.10× | met | 22.0 | 20.0 | 28.0 (h2) |\n"),
            "{table}"
        );
    }

    #[test]
    fn being_too_slow_to_set_up_misses_a_target() {
        let table = table_of(
            "churn-10k",
            &[("sansmux-yamux", &[]), ("sansmux-http2", &[90.0, 100.0])],
        );
        assert!(
            table.contains("| too slow to set up | **missed** |"),
            "{table}"
        );
        assert!(table.contains("| 0.900× | met |"), "{table}");
    }
}
