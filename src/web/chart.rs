//! Charts as SVG that takes its colours from the page, with read-outs that need no script.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::text;

/// The number of colours in the style sheet.
pub const COLOURS: usize = 8;
/// Plotters rounds to whole units, so the canvas is about four times the size that it is shown at.
const CANVAS: (u32, u32) = (2000, 860);
/// The room above, right of, below and left of the plot. `.readouts` in the style sheet has the same insets.
const INSETS: [u32; 4] = [43, 60, 129, 200];
/// More columns make the read-out follow the pointer more closely, and the page larger.
const READOUT_COLUMNS: usize = 40;
const TICKS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Chart {
    pub title: String,
    /// A few words beside the title, such as the latest value.
    pub note: String,
    /// What the horizontal axis counts.
    pub unit: String,
    pub series: Vec<Series>,
    /// Places on the horizontal axis that get a vertical line.
    pub marks: Vec<f64>,
    /// What is said in place of a chart that has no points.
    pub empty: String,
}

#[derive(Clone, Debug)]
pub struct Series {
    pub name: String,
    /// An index into the page's colours.
    pub colour: usize,
    pub shape: Shape,
    /// In ascending order of the first coordinate.
    pub points: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    Line,
    /// The noisy values behind a smoothed line. It has no entry in the legend.
    Faint,
    /// A line, filled down to zero.
    Area,
    /// Bars one unit apart.
    Bars,
    /// A line within a band, which has a low and a high end for each point.
    Band(Vec<(f64, f64)>),
}

type Plot<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

impl Chart {
    pub fn draw(&self) -> Markup {
        let named: Vec<&Series> = self.series.iter().filter(|series| series.shape != Shape::Faint).collect();
        html! {
            figure.card.chart {
                figcaption { h2 { (self.title) } span.muted { (self.note) } }
                @if let Some((x, y)) = self.ranges() {
                    .plot role="img" aria-label={ (self.title) " by " (self.unit) ". " (self.note) } {
                        (PreEscaped(self.svg(x.clone(), y)))
                        span.unit { (self.unit) }
                        .readouts { @for column in 0..READOUT_COLUMNS { div { (self.readout(&x, column)) } } }
                    }
                } @else {
                    p.plot.blank { (self.empty) }
                }
                @if named.len() > 1 {
                    ul.legend { @for series in named { li { (swatch(series.colour)) span { (series.name) } } } }
                }
            }
        }
    }

    fn ranges(&self) -> Option<(Range<f64>, Range<f64>)> {
        let has = |wanted: &[Shape]| self.series.iter().any(|series| wanted.contains(&series.shape));
        let points = || self.series.iter().flat_map(|series| &series.points);
        let (left, right) = extent(points().map(|point| point.0))?;
        let x = if has(&[Shape::Bars]) { left - 0.6..right + 0.6 } else { left.min(0.0)..right.max(left + 1.0) };
        let bands = self.series.iter().flat_map(|series| match &series.shape {
            Shape::Band(ends) => &ends[..],
            _ => &[],
        });
        let floor = has(&[Shape::Area, Shape::Bars]).then_some(0.0);
        let heights = points().map(|point| point.1).chain(bands.flat_map(|&(low, high)| [low, high])).chain(floor);
        let (low, high) = extent(heights)?;
        // A level line still needs a range to lie in, whatever rounding has added to it.
        let span = if high - low > 1e-9 * high.abs() { high - low } else { 10.0 * high.abs().max(1.0) };
        let below = if floor == Some(low) { 0.0 } else { 0.06 * span };
        Some((x, low - below..high + 0.08 * span))
    }

    /// The plot as SVG. It holds no user text, so it needs no escaping.
    fn svg(&self, x: Range<f64>, y: Range<f64>) -> String {
        let mut svg = String::new();
        self.plot(&mut svg, x, y).expect("drawing into a string cannot fail");
        (0..COLOURS).fold(svg, |svg, at| svg.replace(&format!("#00FE0{at}"), &format!("var(--series-{at})")))
    }

    fn plot(&self, svg: &mut String, x: Range<f64>, y: Range<f64>) -> Drawn {
        let canvas = SVGBackend::with_string(svg, CANVAS).into_drawing_area();
        let [top, right, bottom, left] = INSETS;
        let mut builder = ChartBuilder::on(&canvas);
        builder.margin_top(top).margin_right(right).x_label_area_size(bottom).y_label_area_size(left);
        let mut plot = builder.build_cartesian_2d(x.clone(), y.clone())?;
        let gap = |range: &Range<f64>| (range.end - range.start) / TICKS as f64;
        let across = |&at: &f64| if at.fract() == 0.0 { text::tick(at, gap(&x)) } else { String::new() };
        let up = |&at: &f64| text::tick(at, gap(&y));
        let mut mesh = plot.configure_mesh();
        mesh.disable_x_mesh().max_light_lines(0).x_labels(TICKS + 1).y_labels(TICKS).set_all_tick_mark_size(12);
        mesh.axis_style(TRANSPARENT).bold_line_style(BLACK).x_label_formatter(&across).y_label_formatter(&up).draw()?;
        let marks = self.marks.iter().filter(|mark| x.contains(mark));
        plot.draw_series(marks.map(|&mark| PathElement::new([(mark, y.start), (mark, y.end)], RED)))?;
        self.series.iter().try_for_each(|series| series.plot(&mut plot))?;
        canvas.present()
    }

    /// The values nearest to the middle of one column of the plot.
    fn readout(&self, x: &Range<f64>, column: usize) -> Markup {
        let middle = x.start + (x.end - x.start) * (column as f64 + 0.5) / READOUT_COLUMNS as f64;
        let distance = |point: &&(f64, f64)| (point.0 - middle).abs();
        let reach = (x.end - x.start) / READOUT_COLUMNS as f64;
        let nearest = self.series.iter().filter_map(|series| {
            let point = series.points.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
            (middle <= series.points.last()?.0 + reach).then_some((series, point))
        });
        let nearest: Vec<_> = nearest.collect();
        html! {
            @if let Some((_, first)) = nearest.first() {
                .readout {
                    b { (self.unit) " " (text::number(first.0)) }
                    @for (series, point) in &nearest {
                        p { (swatch(series.colour)) span { (series.name) } b { (text::number(point.1)) } }
                    }
                }
            }
        }
    }
}

impl Series {
    fn plot(&self, plot: &mut Plot) -> Drawn {
        // A stand-in, which `Chart::svg` swaps for the page's colour.
        let colour = RGBColor(0, 0xFE, (self.colour % COLOURS) as u8);
        let points = || self.points.iter().copied().filter(|point| point.1.is_finite());
        match &self.shape {
            Shape::Faint => return plot.draw_series(LineSeries::new(points(), colour.mix(0.25))).map(drop),
            Shape::Bars => {
                let bar = |(x, y)| Rectangle::new([(x - 0.36, 0.0), (x + 0.36, y)], colour.mix(0.85).filled());
                return plot.draw_series(points().map(bar)).map(drop);
            }
            Shape::Area => drop(plot.draw_series(AreaSeries::new(points(), 0.0, colour.mix(0.12)))?),
            Shape::Band(ends) => {
                let places = || self.points.iter().map(|point| point.0).zip(ends);
                let outline = places().map(|(x, end)| (x, end.0)).chain(places().rev().map(|(x, end)| (x, end.1)));
                plot.draw_series([Polygon::new(outline.collect::<Vec<_>>(), colour.mix(0.15))])?;
            }
            Shape::Line => {}
        }
        plot.draw_series(LineSeries::new(points(), colour.stroke_width(2)))?;
        plot.draw_series(points().next_back().map(|last| Circle::new(last, 12, colour.filled()))).map(drop)
    }
}

/// A dot in a series' colour.
pub fn swatch(colour: usize) -> Markup {
    html! { i class={ "swatch series-" (colour % COLOURS) } {} }
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.filter(|value| value.is_finite()).map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(points: &[(f64, f64)]) -> String {
        let series =
            |name: &str, colour| Series { name: name.into(), colour, shape: Shape::Line, points: points.into() };
        let series = vec![series("<script>", 0), series("b", 9)];
        Chart { series, empty: "Nothing yet".into(), ..Chart::default() }.draw().into_string()
    }

    #[test]
    fn any_points_give_a_chart_in_the_pages_colours() {
        for points in
            [&[(0.0, 0.0)][..], &[(1.0, 0.3), (2.0, 0.1 + 0.2)], &[(1.0, -1e100), (1e9, 1e100), (2e9, f64::NAN)]]
        {
            let html = drawn(points);
            assert!(html.contains("var(--series-0)") && html.contains("var(--series-1)") && !html.contains("#00FE"));
            assert!(html.contains("&lt;script&gt;") && !html.contains("<script>"));
        }
        assert!(drawn(&[]).contains("Nothing yet"));
    }
}
