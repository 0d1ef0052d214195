//! A small XML tree whose elements know their line.

use quick_xml::events::{BytesStart, Event};

use super::quote;
use crate::pomdp::Fault;

/// No format read here nests half as deep, and dropping a deeper tree could overflow the stack.
const DEEPEST: usize = 64;

#[derive(Debug, Default)]
pub struct Node {
    pub name: String,
    pub line: usize,
    pub text: String,
    pub children: Vec<Node>,
    attributes: Vec<(String, String)>,
}

/// Reads a document whose root is named `root`. Entities of its own are refused, never expanded.
pub fn parse(text: &str, root: &str) -> Result<Node, Fault> {
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut parents, mut open) = (Vec::new(), Node::default());
    let (mut line, mut counted) = (1, 0);
    loop {
        let at = (reader.buffer_position() as usize).clamp(counted, text.len());
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..at]).count();
        counted = at;
        let broken = |error: &dyn std::fmt::Display| Fault::on_line(line, format!("the XML is broken: {error}"));
        match reader.read_event().map_err(|error| broken(&error))? {
            Event::Start(_) if parents.len() == DEEPEST => return Err(broken(&"its elements nest too deeply")),
            Event::Start(tag) => {
                let node = Node::new(&tag, line).map_err(|error| broken(&error))?;
                parents.push(std::mem::replace(&mut open, node));
            }
            Event::End(_) => {
                let closed = std::mem::replace(&mut open, parents.pop().unwrap_or_default());
                open.children.push(closed);
            }
            Event::Text(part) => open.text.push_str(&part),
            Event::CData(part) => open.text.push_str(&part),
            Event::GeneralRef(name) => {
                let reference = format!("&{};", &*name);
                open.text.push_str(&quick_xml::escape::unescape(&reference).map_err(|error| broken(&error))?);
            }
            Event::Eof if !parents.is_empty() => return Err(open.fault(format!("<{}> is never closed", open.name))),
            Event::Eof => break,
            _ => {}
        }
    }
    match open.children.pop() {
        Some(node) if open.children.is_empty() && node.name.eq_ignore_ascii_case(root) => Ok(node),
        _ => Err(Fault::new(format!("expected an XML document with one <{root}> element"))),
    }
}

impl Node {
    fn new(tag: &BytesStart, line: usize) -> Result<Self, quick_xml::Error> {
        let mut node = Self { name: tag.local_name().as_ref().into(), line, ..Self::default() };
        // Looking for repeats as they are read is quadratic.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            node.attributes
                .push((attribute.key.as_ref().into(), quick_xml::escape::unescape(&attribute.value)?.into()));
        }
        Ok(node)
    }

    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault::on_line(self.line, message)
    }

    pub fn not_understood(&self) -> Fault {
        self.fault(format!("the element {} is not understood here", quote(&self.name)))
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|pair| pair.0.eq_ignore_ascii_case(name)).map(|pair| pair.1.as_str())
    }

    pub fn required(&self, attribute: &str) -> Result<&str, Fault> {
        self.attribute(attribute).ok_or_else(|| self.fault(format!("<{}> needs the attribute {attribute}", self.name)))
    }

    /// Refuses any child that is not one of these, which would otherwise be silently ignored.
    pub fn only(&self, names: &[&str]) -> Result<&Self, Fault> {
        let unknown = self.children.iter().find(|child| !names.contains(&child.name.as_str()));
        unknown.map_or(Ok(self), |child| Err(child.not_understood()))
    }

    /// The child of this name, if any. There must not be two.
    pub fn optional(&self, name: &str) -> Result<Option<&Node>, Fault> {
        let mut named = self.children.iter().filter(|child| child.name == name);
        match (named.next(), named.next()) {
            (_, Some(second)) => Err(second.fault(format!("<{name}> is given twice"))),
            (first, None) => Ok(first),
        }
    }

    pub fn child(&self, name: &str) -> Result<&Node, Fault> {
        self.optional(name)?.ok_or_else(|| self.fault(format!("<{}> has no <{name}>", self.name)))
    }
}
