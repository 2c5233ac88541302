//! YAML, from the parser's events: they have lines, and let aliases be counted as they are written out.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::str::Chars;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use yaml_rust2::parser::{Event, Parser, Tag};
use yaml_rust2::scanner::TScalarStyle;

use super::yaml_scalar::typed;
use crate::output::quote;
use crate::settings_file::Dialect;
use crate::settings_file::entry::{Budget, Entry};

const MAX_DEPTH: usize = 64;
const MERGE_KEY: &str = "<<";

pub fn parse(text: &str, dialect: Dialect) -> Result<Vec<Vec<Entry>>> {
    let text: String = text.split_inclusive('\n').map(quote_maven_token).collect();
    let mut reader = Reader {
        text: &text,
        dialect,
        parser: Parser::new_from_str(&text),
        anchors: HashMap::new(),
        budget: Budget::default(),
    };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart | Event::DocumentEnd, _) => {}
            start => {
                let node = reader.node(start, 0)?;
                documents.push(node.entries(0, &mut reader.budget)?);
            }
        }
    }
}

/// Spring projects keep `version: @project.version@` in their sources. It is YAML only once Maven
/// has replaced it, or with quotes.
fn quote_maven_token(line: &str) -> Cow<'_, str> {
    let parts = line.split_once(" @").filter(|(before, _)| {
        before.trim_end().ends_with([':', '-']) && !before.contains(['"', '\'', '#'])
    });
    match parts {
        Some((before, value)) if value.contains('@') && !value.contains('\'') => {
            format!("{before} '@{}'\n", value.trim_end()).into()
        }
        _ => line.into(),
    }
}

/// An alias shares its anchor's node.
struct Node {
    content: Content,
    /// The most nodes on a path down from this one.
    height: usize,
    has_alias: Cell<bool>,
}

enum Content {
    Scalar(Value),
    List(Vec<Rc<Node>>),
    Table(Vec<Pair>),
}

#[derive(Clone)]
struct Pair {
    key: Rc<str>,
    line: usize,
    value: Rc<Node>,
    is_alias: bool,
}

impl Node {
    fn entries(&self, depth: usize, budget: &mut Budget) -> Result<Vec<Entry>> {
        budget.spend(0)?;
        match &self.content {
            Content::Scalar(value) => {
                budget.spend(value.as_str().map_or(0, str::len))?;
                Ok(Entry::bare(value.clone()))
            }
            Content::List(items) => {
                let items = items.iter().map(|item| item.entries(depth + 1, budget));
                let items = items.collect::<Result<_>>()?;
                budget.list(items)
            }
            Content::Table(pairs) => {
                let mut entries = Vec::new();
                for Pair {
                    key,
                    line,
                    value,
                    is_alias,
                } in pairs
                {
                    let mut inner = value.entries(depth + 1, budget)?;
                    for entry in &mut inner {
                        entry.is_template = depth == 0 && value.has_alias.get() && !is_alias;
                    }
                    entries.extend(budget.nest(key, Some(*line), inner)?);
                }
                Ok(Entry::table(entries))
            }
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    dialect: Dialect,
    parser: Parser<Chars<'a>>,
    anchors: HashMap<usize, Rc<Node>>,
    budget: Budget,
}

impl Reader<'_> {
    /// An event and its line.
    fn next(&mut self) -> Result<(Event, usize)> {
        let (event, at) = self.parser.next_token().map_err(|error| {
            let line = error.marker().line();
            let source = quote(
                self.text
                    .lines()
                    .nth(line - 1)
                    .unwrap_or_default()
                    .trim_matches(' '),
            );
            // Text from a web page has these, and the parser only stumbles on a later line.
            let hint = match self
                .text
                .lines()
                .take(line)
                .position(|line| line.contains(":\u{a0}"))
            {
                Some(index) => format!("; line {} has a no-break space after its colon", index + 1),
                None => String::new(),
            };
            anyhow!("line {line}: {source}: {}{hint}", error.info())
        })?;
        Ok((event, at.line()))
    }

    /// The node that `start` begins.
    fn node(&mut self, (start, line): (Event, usize), depth: usize) -> Result<Rc<Node>> {
        let too_deep = || format!("nested over {MAX_DEPTH} deep, which is the limit");
        ensure!(depth < MAX_DEPTH, too_deep());
        let (anchor, tag, content) = match start {
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = match &tag {
                    Some(tag) => ["int", "bool", "null"].contains(&&*tag.suffix),
                    None => style == TScalarStyle::Plain,
                };
                let value = if is_typed {
                    typed(text, self.dialect)
                } else {
                    text.into()
                };
                (anchor, tag, Content::Scalar(value))
            }
            Event::MappingStart(anchor, tag) => (anchor, tag, Content::Table(self.pairs(depth)?)),
            Event::SequenceStart(anchor, tag) => (anchor, tag, Content::List(self.items(depth)?)),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor);
                let node = node.context("an alias is inside its own anchor")?;
                node.has_alias.set(true);
                return Ok(node.clone());
            }
            event => bail!("unexpected {event:?}"),
        };
        if let Some(Tag { handle, suffix }) = tag
            && self.dialect == Dialect::Spring
        {
            ensure!(
                handle != "!",
                "near line {line}: {} is a tag to YAML, so Spring would not start; put it in quotes",
                quote(&format!("!{suffix}"))
            );
        }
        let below = match &content {
            Content::Scalar(_) => None,
            Content::List(items) => items.iter().map(|item| item.height).max(),
            Content::Table(pairs) => pairs.iter().map(|pair| pair.value.height).max(),
        };
        let height = below.unwrap_or(0) + 1;
        ensure!(height <= MAX_DEPTH, too_deep());
        let node = Rc::new(Node {
            content,
            height,
            has_alias: Cell::new(false),
        });
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Rc<Node>>> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                start => items.push(self.node(start, depth + 1)?),
            }
        }
    }

    fn pairs(&mut self, depth: usize) -> Result<Vec<Pair>> {
        let (mut pairs, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        loop {
            let (key, style, line) = match self.next()? {
                (Event::MappingEnd, _) => break,
                (Event::Scalar(key, style, ..), line) => (Rc::<str>::from(key), style, line),
                (_, line) => {
                    bail!("line {line}: a key must be text; is a template not yet filled in?")
                }
            };
            let start = self.next()?;
            let is_alias = matches!(start.0, Event::Alias(_));
            let value = self.node(start, depth + 1)?;
            if &*key != MERGE_KEY || style != TScalarStyle::Plain {
                ensure!(
                    keys.insert(key.clone()),
                    "line {line}: {} is given twice",
                    quote(&key)
                );
                pairs.push(Pair {
                    key,
                    line,
                    value,
                    is_alias,
                });
            } else if let Content::List(tables) = &value.content {
                for table in tables {
                    self.budget.spend(0)?;
                    merged.push((table.clone(), line));
                }
            } else {
                merged.push((value, line));
            }
        }
        // A merged table gives only the keys that neither this one nor an earlier one has. They are
        // compared as they are written, so `pool.core-size` does not hide `pool.max-size`.
        for (table, line) in merged {
            let Content::Table(more) = &table.content else {
                bail!("line {line}: `{MERGE_KEY}` must merge a table, or a list of tables");
            };
            for pair in more {
                self.budget.spend(pair.key.len())?;
                if keys.insert(pair.key.clone()) {
                    pairs.push(pair.clone());
                }
            }
        }
        Ok(pairs)
    }
}
