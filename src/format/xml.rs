//! XML elements, with the checks that a strict reader makes of them.

use std::borrow::Cow;

use roxmltree::ParsingOptions;

use super::quote;
use super::text::line_at;
use crate::pomdp::Fault;

pub struct Document<'a> {
    tree: roxmltree::Document<'a>,
    /// The blank lines before the document, which XML itself does not allow.
    skipped_lines: usize,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    element: roxmltree::Node<'a, 'a>,
    skipped_lines: usize,
}

impl<'a> Document<'a> {
    /// Entities of its own are refused, since a few of them can expand to gigabytes.
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let body = text.trim_start();
        let skipped_lines = line_at(text, text.len() - body.len()) - 1;
        let options = ParsingOptions { allow_dtd: !body.contains("<!ENTITY"), ..ParsingOptions::default() };
        let tree = roxmltree::Document::parse_with_options(body, options).map_err(|error| {
            let line = match error {
                roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => body.lines().count(),
                _ => error.pos().row as usize,
            };
            Fault::on_line(skipped_lines + line, format!("the XML is broken: {error}"))
        })?;
        Ok(Self { tree, skipped_lines })
    }

    /// The root element, which must have this name.
    pub fn root(&self, name: &str) -> Result<Node<'_>, Fault> {
        let root = Node { element: self.tree.root_element(), skipped_lines: self.skipped_lines };
        let is_named = root.name().eq_ignore_ascii_case(name);
        if is_named { Ok(root) } else { Err(root.fault(format!("expected an XML document with one <{name}> element"))) }
    }
}

impl<'a> Node<'a> {
    pub fn name(self) -> &'a str {
        self.element.tag_name().name()
    }

    /// Its own text, without the comments in it.
    pub fn text(self) -> Cow<'a, str> {
        let mut parts = self.element.children().filter(|child| child.is_text()).filter_map(|child| child.text());
        let first = Cow::Borrowed(parts.next().unwrap_or_default());
        parts.fold(first, |text, part| text + part)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.element.children().filter(|child| child.is_element()).map(move |element| Self { element, ..self })
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        let line = line_at(self.element.document().input_text(), self.element.range().start);
        Fault::on_line(self.skipped_lines + line, message)
    }

    pub fn not_understood(self) -> Fault {
        self.fault(format!("the element {} is not understood here", quote(self.name())))
    }

    pub fn attribute(self, name: &str) -> Option<&'a str> {
        self.element.attributes().find(|one| one.name().eq_ignore_ascii_case(name)).map(|one| one.value())
    }

    pub fn required(self, attribute: &str) -> Result<&'a str, Fault> {
        let missing = || self.fault(format!("<{}> needs the attribute {attribute}", self.name()));
        self.attribute(attribute).ok_or_else(missing)
    }

    /// Refuses any child that is not one of these, which would otherwise be silently ignored.
    pub fn only(self, names: &[&str]) -> Result<Self, Fault> {
        let unknown = self.children().find(|child| !names.contains(&child.name()));
        unknown.map_or(Ok(self), |child| Err(child.not_understood()))
    }

    /// The child of this name, if any. There must not be two.
    pub fn optional(self, name: &str) -> Result<Option<Self>, Fault> {
        let mut named = self.children().filter(|child| child.name() == name);
        match (named.next(), named.next()) {
            (_, Some(second)) => Err(second.fault(format!("<{name}> is given twice"))),
            (first, None) => Ok(first),
        }
    }

    pub fn child(self, name: &str) -> Result<Self, Fault> {
        self.optional(name)?.ok_or_else(|| self.fault(format!("<{}> has no <{name}>", self.name())))
    }
}
