//! Java's `.properties`, with Spring's `#---` between documents.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use encoding_rs::UTF_8;
use encoding_rs::mem::decode_latin1;
use java_properties::{LineContent, PropertiesIter};

use crate::settings_file::Dialect;
use crate::settings_file::entry::Entry;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn parse(bytes: &[u8], dialect: Dialect) -> Result<Vec<Vec<Entry>>> {
    ensure!(
        !bytes.contains(&0),
        "must be saved as ISO 8859-1, which Java reads, and not as UTF-16"
    );
    let text = decode_latin1(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes));
    let text = text.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let lines = Vec::from_iter(text.lines());

    let (mut documents, mut entries) = (Vec::new(), Vec::new());
    // The last line that was a comment, and how it starts.
    let mut comment = None;
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        let line = line?;
        let number = line.line_number();
        if let LineContent::KVPair(key, value) = line.consume_content() {
            let entry = Entry {
                line: Some(number),
                ..Entry::new(&key, value)
            };
            if number == 1 && dialect == Dialect::Spring && bytes.starts_with(BYTE_ORDER_MARK) {
                return Err(entry.fault(
                    "follows a byte-order mark, which hides it from Spring; save the file without one",
                ));
            }
            entries.push(entry);
            continue;
        }
        let source = lines[number - 1];
        let mark = source.trim_start().chars().next();
        // To Spring, a separator that has a comment next to it is a part of that comment.
        if matches!(source.trim_end(), "#---" | "!---") && comment != Some((number - 1, mark)) {
            if !entries.is_empty() {
                documents.push(entries.split_off(0));
            }
        } else {
            if entries.is_empty() {
                entries = documents.pop().unwrap_or_default();
            }
            comment = Some((number, mark));
        }
    }
    documents.push(entries);
    Ok(documents.into_iter().map(last_of_each).collect())
}

/// In this format, a key may be given again, and its last value counts.
fn last_of_each(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut seen = HashSet::new();
    entries.reverse();
    entries.retain(|entry| seen.insert(entry.key.clone()));
    entries.reverse();
    entries
}
