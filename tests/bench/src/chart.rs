//! An SVG with a panel of bars for each figure. It has no background, and its colours are middle
//! tones, so that it reads on light and dark pages.

use crate::{contestants::Contestant, loads::TooSlow, results::Results, spread::rounded};

const COLUMNS: usize = 2;
const PANEL_WIDTH: usize = 440;
const NAME_WIDTH: usize = 130;
const LONGEST_BAR: f64 = 240.0;
const LINE: usize = 18;
/// For a panel's title, and the gap below its bars.
const EXTRA_LINES: usize = 4;

const TEXT: &str = "#767f8b";
const OURS: &str = "#2f81f7";
const PEER: &str = "#c8853a";

/// Draws the headline workloads, or all that ran if none of those did.
pub fn svg(all: &[Results]) -> String {
    let any_headline = all.iter().any(|it| it.workload.is_headline);
    let drawn = all
        .iter()
        .filter(|it| it.workload.is_headline == any_headline);
    let panels: Vec<_> = drawn
        .flat_map(|it| (0..it.workload.figures.len()).map(move |figure| (it, figure)))
        .collect();
    let (mut body, mut height) = (String::new(), 0);
    for side_by_side in panels.chunks(COLUMNS) {
        for (column, &(results, figure)) in side_by_side.iter().enumerate() {
            let (left, panel) = (column * PANEL_WIDTH, panel(results, figure));
            body += &format!("<g transform='translate({left} {height})'>\n{panel}</g>\n");
        }
        let bars = side_by_side.iter().map(|(it, _)| it.rows.len()).max();
        height += (bars.unwrap_or(0) + EXTRA_LINES) * LINE;
    }
    let width = COLUMNS * PANEL_WIDTH;
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
         viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12' fill='{TEXT}'>\n\
         <title>sansmux beside raw TCP and other multiplexers</title>\n{body}</svg>\n"
    )
}

fn panel(results: &Results, index: usize) -> String {
    let figure = results.workload.figures[index];
    let sense = if figure.more_is_better {
        "more"
    } else {
        "less"
    };
    let mut panel = format!(
        "<text x='8' y='20' font-size='14' font-weight='bold'>{}: {} ({sense} is better)</text>\n\
         <text x='8' y='37'>{}</text>\n",
        results.workload.name,
        figure.title(),
        results.workload.about.replace('`', ""),
    );
    let medians = || results.rows.iter().map(|row| row.median(index));
    let most = medians().flatten().fold(f64::MIN_POSITIVE, f64::max);
    for (line, (row, median)) in results.rows.iter().zip(medians()).enumerate() {
        let length = (median.unwrap_or(0.0) / most * LONGEST_BAR).max(0.0);
        let label = median.map_or(TooSlow.to_string(), rounded);
        panel += &bar(row.contestant, 48 + line * LINE, length, &label);
    }
    panel
}

fn bar(contestant: Contestant, top: usize, length: f64, label: &str) -> String {
    let colour = match contestant {
        it if it.is_ours() => OURS,
        it if it.is_peer() => PEER,
        _ => TEXT,
    };
    let (name, baseline) = (contestant.name, top + 11);
    let (name_end, label_start) = (NAME_WIDTH - 6, NAME_WIDTH as f64 + length + 5.0);
    format!(
        "<text x='{name_end}' y='{baseline}' text-anchor='end'>{name}</text>\
         <rect x='{NAME_WIDTH}' y='{top}' width='{length:.1}' height='13' fill='{colour}'/>\
         <text x='{label_start:.1}' y='{baseline}'>{label}</text>\n"
    )
}
