//! A policy graph as a picture: actions in boxes, observations on arrows, and the start shaded.

use std::collections::BTreeMap;
use std::io::{self, Write};

use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation;
use layout::core::color::Color;
use layout::core::format::RenderBackend;
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::render::get_shape_size;
use layout::std_shapes::shapes::{Arrow, Element as Shape, ShapeKind};
use layout::topo::layout::VisualGraph;

use crate::pomdp::Model;
use crate::solve::{Graph, routes};

/// An SVG shows this many arrows at most, nearest the start: more cannot be read, and lay out slowly.
const MOST_DRAWN: usize = 60;
/// Observations named on one arrow. The rest are counted.
const MOST_NAMED: usize = 4;

/// The nodes that can be reached from the start, which is the first of them.
pub struct Picture {
    boxes: Vec<String>,
    /// From a box, to a box, on these observations. Ordered by the first box.
    arrows: Vec<(usize, usize, String)>,
}

impl Picture {
    pub fn new(model: &Model, graph: &Graph, first: usize) -> Self {
        let (spaces, routes) = (model.spaces(), routes(model, graph, first));
        let mut place = vec![0; graph.nodes()];
        routes.iter().enumerate().for_each(|(at, route)| place[route.node] = at);
        let mut arrows: BTreeMap<(usize, usize), Vec<String>> = BTreeMap::new();
        for (from, route) in routes.iter().enumerate() {
            for &observation in &route.observations {
                let to = place[graph.successor(route.node, observation) as usize];
                arrows.entry((from, to)).or_default().push(printable(spaces.observations.name(observation)));
            }
        }
        let label = |names: Vec<String>| match names.len() {
            count if count == spaces.observations.count() && count > 1 => "any".into(),
            count if count > MOST_NAMED => {
                format!("{}\nand {} more", names[..MOST_NAMED - 1].join("\n"), count + 1 - MOST_NAMED)
            }
            _ => names.join("\n"),
        };
        let caption = |node| format!("{node}: {}", printable(spaces.actions.name(graph.action(node))));
        Self {
            boxes: routes.iter().map(|route| caption(route.node)).collect(),
            arrows: arrows.into_iter().map(|((from, to), names)| (from, to, label(names))).collect(),
        }
    }

    /// The whole picture in Graphviz's language.
    pub fn write_dot(&self, out: impl Write) -> io::Result<()> {
        let quoted =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', r"\n");
        let mut out = io::BufWriter::new(out);
        writeln!(out, "digraph policy {{\n  node [shape=box, style=rounded];\n  0 [style=\"rounded,filled\"];")?;
        for (at, label) in self.boxes.iter().enumerate() {
            writeln!(out, "  {at} [label=\"{}\"];", quoted(label))?;
        }
        for (from, to, label) in &self.arrows {
            writeln!(out, "  {from} -> {to} [label=\"{}\"];", quoted(label))?;
        }
        writeln!(out, "}}")?;
        out.flush()
    }

    /// The part nearest the start. A box whose arrows are left out ends in an ellipsis.
    pub fn write_svg(&self, mut out: impl Write) -> io::Result<()> {
        let (drawn, left_out) = self.arrows.split_at(self.arrows.len().min(MOST_DRAWN));
        let direction = Orientation::TopToBottom;
        let mut picture = VisualGraph::new(direction);
        let mut handles = BTreeMap::new();
        for at in std::iter::once(0).chain(drawn.iter().flat_map(|arrow| [arrow.0, arrow.1])) {
            handles.entry(at).or_insert_with(|| {
                let more = if left_out.binary_search_by_key(&at, |arrow| arrow.0).is_ok() { " …" } else { "" };
                let shape = ShapeKind::new_box(&format!("{}{more}", self.boxes[at]));
                let fill = Color::fast(if at == 0 { "lightblue" } else { "white" });
                let style = StyleAttr::new(Color::fast("black"), 1, Some(fill), 8, 15);
                let size = get_shape_size(direction, &shape, style.font_size, false);
                picture.add_node(Shape::create(shape, style, direction, size))
            });
        }
        drawn.iter().for_each(|(from, to, label)| picture.add_edge(Arrow::simple(label), handles[from], handles[to]));
        let mut svg = SVGWriter::new();
        picture.do_it(false, false, false, &mut svg);
        // The writer sizes the page without the width of labels, so an empty text makes room for them.
        let right = picture.iter_nodes().map(|node| picture.pos(node).right(true)).fold(0.0, f64::max);
        svg.draw_text(Point::new(right, 0.0), "", &StyleAttr::simple());
        out.write_all(svg.finalize().as_bytes())
    }
}

/// XML has no way to write most control characters.
fn printable(name: &str) -> String {
    name.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}
