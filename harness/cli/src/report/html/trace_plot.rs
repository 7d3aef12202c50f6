//! How far each node's outputs differ, along the graph, with origins and amplifiers marked.

use driftcheck_core::number::text::show_figure;
use driftcheck_engine::trace::distance::Distance;
use driftcheck_engine::trace::findings::{Findings, Role, TracedNode};
use itertools::Itertools;

use super::page::escape;
use crate::report::trace::overview::influence;

/// These three are in pixels from the top of the plot.
const TOP: f64 = 36.0;
const BASELINE: f64 = 216.0;
const HEIGHT: f64 = 238.0;
/// A node that does not differ still gets a bar to point at.
const SHORTEST_BAR: f64 = 1.0;
/// The scale has this many steps at most, and ends where the values are wholly different.
const STEPS: i32 = 5;
const LOWEST_POWER: i32 = -20;
const MOST_LABELLED: usize = 3;

/// The y axis, which is logarithmic and rises to 1.
struct Scale {
    lowest_power: i32,
    powers_in_a_step: i32,
}

impl Scale {
    fn holding(distances: impl Iterator<Item = Distance>) -> Self {
        let sizes = distances
            .map(|distance| distance.relative)
            .filter(|&size| size > 0.0);
        let least = sizes.fold(1.0, f64::min);
        // The smallest difference still has to stand clear of the baseline.
        let powers = -(least.log10().floor() as i32 - 1).max(LOWEST_POWER);
        let powers_in_a_step = (powers + STEPS - 1) / STEPS;
        let steps = (powers + powers_in_a_step - 1) / powers_in_a_step;
        Self {
            lowest_power: -steps * powers_in_a_step,
            powers_in_a_step,
        }
    }

    fn y(&self, relative: f64) -> f64 {
        let depth = relative.log10() / f64::from(self.lowest_power);
        TOP + depth.clamp(0.0, 1.0) * (BASELINE - TOP)
    }

    fn axis(&self) -> String {
        let powers = (self.lowest_power..=0).step_by(self.powers_in_a_step as usize);
        let tick = |power: i32| {
            let y = self.y(10f64.powi(power));
            let label = if power == 0 {
                "1".to_string()
            } else {
                format!("1e{power}")
            };
            format!(
                r#"<line class="grid" x2="100%" y1="{y:.1}" y2="{y:.1}"/><text x="-8" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            )
        };
        powers.map(tick).collect()
    }
}

fn tooltip(node: &TracedNode, difference: Distance) -> String {
    let roles = node.roles.iter().map(|role| format!(", {}", role.name()));
    let roles = String::from_iter(roles);
    let [relative, size] = [difference.relative, difference.largest].map(show_figure);
    let text = format!(
        "{} ({}{roles}) differs by {relative} of its largest magnitude: by up to {size}",
        node.name, node.op
    );
    format!("<title>{}</title>", escape(&text))
}

/// A node's bar and marks. `slot` is the width that each node has, as a percentage.
fn marks(position: usize, node: &TracedNode, slot: f64, scale: &Scale) -> Option<(String, String)> {
    let difference = node.difference?;
    let (middle, tooltip) = ((position as f64 + 0.5) * slot, tooltip(node, difference));
    let top = scale.y(difference.relative).min(BASELINE - SHORTEST_BAR);
    let is_amplifier = node.roles.contains(&Role::Amplifier);
    let class = if is_amplifier { "amplifier" } else { "carrier" };
    let bar = format!(
        r#"<rect class="{class}" data-node="{position}" x="{:.3}%" width="{:.3}%" y="{top:.1}" height="{:.1}">{tooltip}</rect>"#,
        middle - 0.4 * slot,
        0.8 * slot,
        BASELINE - top
    );
    let mut above = String::new();
    if is_amplifier {
        // A nested <svg> lets a path stand at a percentage.
        above += &format!(
            r#"<svg x="{middle:.3}%" y="{top:.1}" overflow="visible"><path class="amplifier" data-node="{position}" d="M0 -3l-6 -9h12z">{tooltip}</path></svg>"#
        );
    }
    if let Some(own) = node.own_difference.filter(Distance::differs) {
        let y = scale.y(own.relative);
        above += &format!(
            r#"<circle class="origin" data-node="{position}" cx="{middle:.3}%" cy="{y:.1}" r="3">{tooltip}</circle>"#
        );
    }
    Some((bar, above))
}

/// The start and the most influential nodes: tags in the plot, and buttons that say what they mean.
fn labels(findings: &Findings, slot: f64) -> [String; 2] {
    let ranked = findings
        .most_influential()
        .into_iter()
        .take(MOST_LABELLED)
        .enumerate();
    let ranked = ranked.map(|(rank, node)| {
        (
            node,
            format!("#{}", rank + 1),
            format!(", {}", influence(node.influence)),
        )
    });
    let start = findings
        .start()
        .map(|node| (node, "start".to_string(), String::new()));
    let (mut tags, mut buttons) = (String::new(), String::new());
    for (row, (node, tag, remark)) in start.into_iter().chain(ranked).enumerate() {
        let position = findings
            .nodes
            .iter()
            .take_while(|other| !std::ptr::eq(*other, node))
            .count();
        // Each has a line of its own, since neighbours are often labelled.
        let (x, y) = (
            (position as f64 + 0.5) * slot,
            TOP + 12.0 * row as f64 - 4.0,
        );
        let (anchor, dx) = if x > 50.0 { ("end", -4) } else { ("start", 4) };
        tags += &format!(
            r#"<line class="pointer" x1="{x:.3}%" x2="{x:.3}%" y1="{}" y2="{BASELINE}"/><text class="tag" data-node="{position}" x="{x:.3}%" dx="{dx}" y="{y}" text-anchor="{anchor}">{tag}</text>"#,
            y - 9.0
        );
        let text = escape(&format!("{} ({}){remark}", node.name, node.op));
        buttons += &format!(
            r#"<button type="button" data-node="{position}"><b>{tag}</b> {text}</button>"#
        );
    }
    [tags, buttons]
}

/// It is empty if no node differs. `opened` gives what is shown of a node once it is opened.
pub fn render(findings: &Findings, opened: impl Fn(&TracedNode) -> String) -> String {
    let nodes = &findings.nodes;
    if !nodes.iter().any(TracedNode::differs) {
        return String::new();
    }
    let distances = nodes
        .iter()
        .flat_map(|node| [node.difference, node.own_difference]);
    let scale = Scale::holding(distances.flatten());
    let slot = 100.0 / nodes.len() as f64;
    let drawn = nodes.iter().enumerate();
    let drawn = drawn.filter_map(|(position, node)| marks(position, node, slot, &scale));
    let (bars, above): (String, String) = drawn.unzip();

    let label = |position: usize| {
        let (x, y) = ((position as f64 + 0.5) * slot, BASELINE + 17.0);
        format!(
            r#"<text x="{x:.3}%" y="{y}" text-anchor="middle">{}</text>"#,
            position + 1
        )
    };
    let quarters = (0..=4).map(|quarter| quarter * (nodes.len() - 1) / 4);
    let (axis, numbers) = (scale.axis(), String::from_iter(quarters.dedup().map(label)));
    let [tags, buttons] = labels(findings, slot);
    let compared = nodes
        .iter()
        .enumerate()
        .filter(|(_, node)| node.difference.is_some());
    let panels = compared.map(|(position, node)| {
        format!(
            r#"<div data-node="{position}" hidden>{}</div>"#,
            opened(node)
        )
    });
    let panels = String::from_iter(panels);
    format!(
        r#"<figure class="traced" data-nodes="{}"><svg class="plot" height="{HEIGHT}" role="group" tabindex="0" aria-label="The difference at each node. The arrow keys open one node after another"><text x="-36" y="10">Largest difference over largest magnitude, node by node</text>{axis}{tags}{bars}{above}{numbers}</svg>
<figcaption class="row"><span><i class="swatch carrier"></i>the difference in the real runs</span><span><i class="swatch origin"></i>an origin's difference on identical inputs</span><span><i class="swatch amplifier"></i>an amplifier</span><span>Click at a node, or use the arrow keys.</span></figcaption>
<div class="labelled">{buttons}</div><div class="opened" aria-live="polite">{panels}</div></figure>"#,
        nodes.len()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_reaches_below_the_smallest_difference_and_holds_an_infinite_one() {
        let distance = |relative| Distance {
            relative,
            ..Distance::default()
        };
        let scale = Scale::holding([0.0, 3e-8, f64::INFINITY].map(distance).into_iter());
        assert_eq!((scale.lowest_power, scale.powers_in_a_step), (-10, 2));
        assert_eq!(scale.y(1e-5), (TOP + BASELINE) / 2.0);
        assert_eq!((scale.y(f64::INFINITY), scale.y(0.0)), (TOP, BASELINE));
    }
}
