//! A function's largest error in each binade of its input, as a bar chart and as a table.

use driftcheck::internals::sweep::Binade;
use driftcheck::internals::trial::allowances;
use driftcheck_core::compare::Limit;
use driftcheck_core::number::text::{show, show_figure};
use driftcheck_engine::sweep::Swept;

use super::page::{escape, table};
use crate::report::accuracy::AccuracyReport;

/// These three are in pixels from the top of the plot.
const TOP: f64 = 24.0;
const BASELINE: f64 = 184.0;
const HEIGHT: f64 = 204.0;
/// A binade with no error still gets a bar to see and to point at.
const SHORTEST_BAR: f64 = 2.0;
const MOST_X_LABELS: usize = 5;
/// The largest error of a correctly rounded result.
const HALF_AN_ULP: f64 = 0.5;

/// The `ulps` of the sweep's rule.
#[derive(Clone, Copy)]
pub struct RuleLimit {
    ulps: f64,
    /// Whether nothing else in the rule allows an error past it.
    is_final: bool,
}

impl RuleLimit {
    pub fn of(swept: &Swept<'_>) -> Option<Self> {
        let allows = allowances(&swept.rules).into_iter().next()?;
        let has_other_limit =
            [Limit::Abs, Limit::Rel].map(|limit| allows.limits.get(limit)) != [None; 2];
        let is_final = !has_other_limit && allows.behaves_as.is_none() && allows.same_as.is_none();
        let ulps = allows.limits.get(Limit::Ulps).or(is_final.then_some(0.0))?;
        Some(Self { ulps, is_final })
    }

    /// A rule counts from the golden, which is itself up to half an ULP from the exact value.
    fn error(self) -> f64 {
        self.ulps + HALF_AN_ULP
    }

    fn is_passed_by(self, binade: &Binade) -> bool {
        self.is_final && binade.mismatches > 0 && binade.largest_error >= self.error()
    }

    fn legend(self) -> String {
        let ulps = show_figure(self.ulps);
        let line = format!(
            "The red line is the rule's limit, {ulps} ULPs from the golden, which is itself rounded"
        );
        if self.is_final {
            format!(r#"<span><i class="swatch bad"></i>past the limit</span><span>{line}.</span>"#)
        } else {
            format!("<span>{line}. Its other terms may allow more.</span>")
        }
    }
}

struct Bar<'a> {
    binade: &'a Binade,
    /// The input of the binade that is nearest to zero.
    start: f64,
    /// Its ends, the one nearest to zero first.
    ends: [String; 2],
    worst_input: String,
    is_past_limit: bool,
}

/// The y axis, in ULPs.
struct Scale {
    is_logarithmic: bool,
    /// In rising order. The last is the top of the plot.
    ticks: Vec<f64>,
}

impl Scale {
    /// Errors below this have no height on a logarithmic scale.
    const FLOOR: f64 = 0.1;
    const LARGEST_LINEAR: f64 = 8.0;
    const STEPS: i32 = 4;

    fn up_to(largest: f64) -> Self {
        if largest <= Self::LARGEST_LINEAR {
            let top = largest.max(1.0).log2().ceil().exp2();
            let tick = |step| top * f64::from(step) / f64::from(Self::STEPS);
            return Self {
                is_logarithmic: false,
                ticks: (0..=Self::STEPS).map(tick).collect(),
            };
        }
        let decades = largest.log10().ceil() as u32;
        let stride = decades.div_ceil(Self::STEPS as u32);
        let powers = (0..=decades.next_multiple_of(stride)).step_by(stride as usize);
        Self {
            is_logarithmic: true,
            ticks: powers.map(|power| 10f64.powi(power as i32)).collect(),
        }
    }

    fn y(&self, error: f64) -> f64 {
        let top = self.ticks[self.ticks.len() - 1];
        let share = if self.is_logarithmic {
            (error / Self::FLOOR).max(1.0).ln() / (top / Self::FLOOR).ln()
        } else {
            error / top
        };
        BASELINE - share * (BASELINE - TOP)
    }

    fn axis(&self) -> String {
        let mut svg = String::new();
        for &tick in &self.ticks {
            let y = self.y(tick);
            let label = if tick < 1e4 {
                show_figure(tick)
            } else {
                format!("{tick:.0e}")
            };
            svg += &format!(
                r#"<line class="grid" x2="100%" y1="{y:.1}" y2="{y:.1}"/><text x="-8" y="{y:.1}" dy="4" text-anchor="end">{label}</text>"#
            );
        }
        svg
    }
}

/// From the most negative inputs to the most positive.
fn bars<'a>(report: &'a AccuracyReport<'_>, limit: Option<RuleLimit>) -> Vec<Bar<'a>> {
    let bar = |(key, binade): (u64, &'a Binade)| Bar {
        binade,
        start: report.measured.dtype.decode(report.measured.ends(key)[0]),
        ends: report
            .measured
            .ends(key)
            .map(|bits| show(bits, report.measured.dtype)),
        worst_input: show(binade.worst_input, report.measured.dtype),
        is_past_limit: limit.is_some_and(|limit| limit.is_passed_by(binade)),
    };
    let mut bars: Vec<Bar<'_>> = report.measured.finite_binades().map(bar).collect();
    bars.sort_by(|a, b| a.start.total_cmp(&b.start));
    bars
}

impl Bar<'_> {
    /// `left` and `width` are percentages.
    fn rectangle(&self, left: f64, width: f64, scale: &Scale) -> String {
        let Binade {
            inputs,
            mismatches,
            largest_error,
            ..
        } = *self.binade;
        let class = match mismatches {
            0 => "good",
            _ if self.is_past_limit => "bad",
            _ => "allowed",
        };
        let top = scale.y(largest_error).min(BASELINE - SHORTEST_BAR);
        let title = format!(
            "{} to {}: up to {} ULPs, at x = {}; {mismatches} of {inputs} not correctly rounded",
            self.ends[0],
            self.ends[1],
            show_figure(largest_error),
            self.worst_input
        );
        format!(
            r#"<rect class="{class}" x="{left:.3}%" width="{width:.3}%" y="{top:.1}" height="{:.1}"><title>{}</title></rect>"#,
            BASELINE - top,
            escape(&title)
        )
    }

    /// Its power of two, which stands under the bar's middle.
    fn label(&self, middle: f64) -> String {
        let sign = if self.start < 0.0 { "−" } else { "" };
        let exponent = self.start.abs().log2().floor();
        let text = if self.start == 0.0 {
            "0".to_string()
        } else if exponent.abs() <= 4.0 {
            format!("{sign}{}", exponent.exp2())
        } else {
            format!(r#"{sign}2<tspan dy="-4" font-size="9">{exponent}</tspan>"#)
        };
        format!(
            r#"<text x="{middle:.3}%" y="{}" text-anchor="middle">{text}</text>"#,
            BASELINE + 17.0
        )
    }
}

fn plot(bars: &[Bar<'_>], limit: Option<RuleLimit>) -> String {
    let errors = bars.iter().map(|bar| bar.binade.largest_error);
    let scale = Scale::up_to(errors.fold(limit.map_or(0.0, RuleLimit::error), f64::max));
    let slot = 100.0 / bars.len() as f64;
    // A gap between hundreds of bars would be narrower than a pixel.
    let gap = if bars.len() <= 64 { slot * 0.1 } else { 0.0 };

    let mut svg = scale.axis();
    for (position, bar) in bars.iter().enumerate() {
        svg += &bar.rectangle(position as f64 * slot + gap / 2.0, slot - gap, &scale);
    }
    let labels = bars.len().min(MOST_X_LABELS);
    for label in 0..labels {
        let position = (label * (bars.len() - 1)).div_ceil((labels - 1).max(1));
        svg += &bars[position].label((position as f64 + 0.5) * slot);
    }
    let mut legend = String::new();
    if let Some(limit) = limit {
        let y = scale.y(limit.error());
        svg += &format!(r#"<line class="rule-limit bad" x2="100%" y1="{y:.1}" y2="{y:.1}"/>"#);
        legend = limit.legend();
    }
    let y = scale.y(HALF_AN_ULP);
    format!(
        r#"<figure><svg class="plot" height="{HEIGHT}" shape-rendering="crispEdges" role="img" aria-label="The largest error in each binade"><text x="-36" y="10">Largest error in ULPs, by the binade of the input</text>{svg}<line class="limit" x2="100%" y1="{y:.1}" y2="{y:.1}"/></svg>
<figcaption class="row"><span><i class="swatch good"></i>all correctly rounded</span><span><i class="swatch allowed"></i>some not correctly rounded</span>{legend}<span>The dashed line is half an ULP.</span></figcaption></figure>"#
    )
}

fn listing(bars: &[Bar<'_>]) -> String {
    let heading = [
        "inputs from",
        "to",
        "largest error in ULPs",
        "at x",
        "mismatches",
        "",
    ];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(bars.iter().map(|bar| {
        vec![
            bar.ends[0].clone(),
            bar.ends[1].clone(),
            show_figure(bar.binade.largest_error),
            bar.worst_input.clone(),
            bar.binade.mismatches.to_string(),
            if bar.is_past_limit {
                "past the limit"
            } else {
                ""
            }
            .to_string(),
        ]
    }));
    format!(
        "<details><summary>Every binade as a table</summary>{}</details>",
        table(&rows)
    )
}

/// It is empty if the sweep had no finite input.
pub fn render(report: &AccuracyReport<'_>, limit: Option<RuleLimit>) -> String {
    let bars = bars(report, limit);
    if bars.is_empty() {
        return String::new();
    }
    plot(&bars, limit) + &listing(&bars)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_holds_the_largest_error() {
        assert_eq!(Scale::up_to(0.0).ticks, [0.0, 0.25, 0.5, 0.75, 1.0]);
        assert_eq!(Scale::up_to(2.6).ticks, [0.0, 1.0, 2.0, 3.0, 4.0]);
        assert_eq!(Scale::up_to(9.0).ticks, [1.0, 10.0]);
        assert_eq!(Scale::up_to(8e6).ticks, [1.0, 1e2, 1e4, 1e6, 1e8]);
        assert_eq!(Scale::up_to(2.6).y(2.0), (TOP + BASELINE) / 2.0);
        assert_eq!(Scale::up_to(9.0).y(0.0), BASELINE);
        assert_eq!(Scale::up_to(9.0).y(10.0), TOP);
    }
}
