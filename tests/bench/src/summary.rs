//! The Markdown table of a run: a row for each figure.

use crate::{
    contestants::Contestant,
    loads::TooSlow,
    results::{Results, Row},
    spread::{Spread, rounded},
};

const HEAD: &str = "\
| Workload | sansmux | Best peer | Lead | No multiplexer |
| --- | --- | --- | --- | --- |
";

/// Where two contestants are ours, a cell has both, in the order of their list.
pub fn table(all: &[Results]) -> String {
    let rows = all.iter().flat_map(|results| {
        (0..results.workload.figures.len()).map(move |figure| table_row(results, figure))
    });
    HEAD.to_string() + &rows.collect::<String>()
}

fn table_row(results: &Results, figure: usize) -> String {
    let median = |row: &Row| row.median(figure).map_or(TooSlow.to_string(), rounded);
    let for_ours = |cell: &dyn Fn(&Row) -> Option<String>| {
        let ours = results.rows.iter().filter(|row| row.contestant.is_ours());
        ours.filter_map(cell).collect::<Vec<_>>().join(" / ")
    };
    let peer = results.best(figure, Contestant::is_peer);
    let cells = [
        format!(
            "`{}`: {}",
            results.workload.name,
            results.workload.figures[figure].title()
        ),
        for_ours(&|row| Some(median(row))),
        peer.map(|row| format!("{} ({})", median(row), row.contestant.name))
            .unwrap_or_default(),
        for_ours(&|row| lead(results, row, figure).map(describe)),
        results.row("raw-tcp").map(median).unwrap_or_default(),
    ];
    format!("| {} |\n", cells.join(" | "))
}

/// How many times better our figure is, against the peer that makes that least.
fn lead(results: &Results, ours: &Row, figure: usize) -> Option<f64> {
    let peers = results.rows.iter().filter(|row| row.contestant.is_peer());
    let leads = peers.filter_map(|peer| {
        let (ours, theirs) = (ours.series(figure), peer.series(figure));
        if results.workload.figures[figure].more_is_better {
            Spread::of_ratios(&ours, &theirs)
        } else {
            Spread::of_ratios(&theirs, &ours)
        }
    });
    leads.map(|it| it.median).reduce(f64::min)
}

fn describe(lead: f64) -> String {
    match lead {
        ..0.995 => format!("**{lead:.2}×**"),
        ..10.0 => format!("{lead:.2}×"),
        ..100.0 => format!("{lead:.0}×"),
        _ => "over 100×".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The table of one round, in which only these contestants ran.
    fn table_of(name: &str, figures: &[(&str, &[f64])]) -> String {
        table(&[Results::of_one_round(name, figures)]).split_off(HEAD.len())
    }

    #[test]
    fn a_rate_is_held_against_the_fastest_peer_and_a_loss_stands_out() {
        let figures: &[(_, &[_])] = &[
            ("sansmux-yamux", &[600.0]),
            ("sansmux-http2", &[200.0]),
            ("yamux", &[50.0]),
            ("h2", &[400.0]),
        ];
        let expected = "| `small`: k/s | 600 / 200 | 400 (h2) | 1.50× / **0.50×** |  |\n";
        assert_eq!(table_of("small", figures), expected);
    }

    #[test]
    fn the_best_latency_is_the_lowest() {
        let figures: &[(_, &[_])] = &[
            ("sansmux-http2", &[22.0]),
            ("raw-tcp", &[20.0]),
            ("yamux", &[37.0]),
            ("h2", &[33.0]),
        ];
        let expected = "| `ping`: µs | 22.0 | 33.0 (h2) | 1.50× | 20.0 |\n";
        assert_eq!(table_of("ping", figures), expected);
    }

    #[test]
    fn a_contestant_that_is_too_slow_to_set_up_has_no_lead() {
        let table = table_of(
            "churn-10k",
            &[("sansmux-yamux", &[]), ("h2", &[90.0, 100.0])],
        );
        assert!(
            table.contains("| too slow to set up | 90.0 (h2) |  |"),
            "{table}"
        );
    }
}
