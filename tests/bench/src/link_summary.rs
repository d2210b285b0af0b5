//! The Markdown table of the slow links, which have no targets: every contestant's figures.

use crate::{
    contestants::{self, Contestant},
    results::Results,
    spread::rounded,
};

/// Has a column for each contestant that ran, and is `None` if no slow link did.
pub fn table(all: &[Results]) -> Option<String> {
    let links = || all.iter().filter(|it| it.workload.load.is_on_slow_link());
    links().next()?;
    let ran = |it: &&Contestant| links().any(|results| results.row(it.name).is_some());
    let columns: Vec<_> = contestants::ALL.iter().filter(ran).collect();
    let mut table = line("Workload", columns.iter().map(|it| it.name.into()));
    table += &line("---", columns.iter().map(|_| "---".into()));
    for results in links() {
        for (index, figure) in results.workload.figures.iter().enumerate() {
            let title = format!("`{}`: {}", results.workload.name, figure.title());
            let medians = columns.iter().map(|it| results.row(it.name)?.median(index));
            table += &line(&title, medians.map(|it| it.map_or("-".into(), rounded)));
        }
    }
    Some(table)
}

fn line(title: &str, cells: impl Iterator<Item = String>) -> String {
    format!("| {title} | {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::summary;

    #[test]
    fn every_contestant_that_ran_has_a_column_and_no_target() {
        let all = [
            Results::of_one_round("long", &[("yamux", &[125.0])]),
            Results::of_one_round(
                "home",
                &[("sansmux-yamux", &[10.0, 9.0]), ("h2", &[20.0, 8.0])],
            ),
            Results::of_one_round("rerouted", &[("h2", &[2.0]), ("h2-tuned", &[50.0])]),
        ];
        let expected = "\
| Workload | sansmux-yamux | h2 | h2-tuned |
| --- | --- | --- | --- |
| `home`: down, Mbit/s | 10.0 | 20.0 | - |
| `home`: up, Mbit/s | 9.00 | 8.00 | - |
| `rerouted`: Mbit/s | - | 2.00 | 50.0 |
";
        assert_eq!(table(&all).unwrap(), expected);
        assert_eq!(table(&all[..1]), None);
        assert_eq!(summary::table(&all), None);
    }
}
