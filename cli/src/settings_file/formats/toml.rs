//! TOML, with the line of each key.

use anyhow::{Result, anyhow};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

use crate::output::quote;
use crate::settings_file::entry::{Budget, Entry};

pub fn parse(text: &str) -> Result<Vec<Entry>> {
    let mut reader = Reader {
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        budget: Budget::default(),
    };
    // TOML's own errors name no key, so they quote the line.
    let table = DeTable::parse(text).map_err(|error| {
        let Some(span) = error.span() else {
            return anyhow!("{}", error.message());
        };
        let line = reader.line_at(span.start);
        let source = text.lines().nth(line - 1).unwrap_or_default().trim();
        anyhow!("line {line}: {}: {}", quote(source), error.message())
    })?;
    let mut entries = reader.table(table.get_ref())?;
    entries.sort_by_key(|entry| entry.line);
    Ok(entries)
}

struct Reader {
    line_ends: Vec<usize>,
    budget: Budget,
}

impl Reader {
    fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn table(&mut self, table: &DeTable<'_>) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (key, value) in table {
            let inner = self.value(value.get_ref())?;
            let line = self.line_at(key.span().start);
            entries.extend(self.budget.nest(key.get_ref(), Some(line), inner)?);
        }
        Ok(Entry::table(entries))
    }

    /// A number that a JSON value cannot hold stays text, which the library reads as well.
    fn value(&mut self, value: &DeValue<'_>) -> Result<Vec<Entry>> {
        let scalar: Value = match value {
            DeValue::Table(table) => return self.table(table),
            DeValue::Array(items) => {
                let items = items.iter().map(|item| self.value(item.get_ref()));
                let items = items.collect::<Result<_>>()?;
                return self.budget.list(items);
            }
            DeValue::String(text) => text.as_ref().into(),
            DeValue::Boolean(value) => (*value).into(),
            DeValue::Integer(integer) => {
                match i128::from_str_radix(integer.as_str(), integer.radix()) {
                    Ok(whole) => {
                        i64::try_from(whole).map_or_else(|_| whole.to_string().into(), Value::from)
                    }
                    Err(_) => integer.as_str().into(),
                }
            }
            DeValue::Float(float) => match float.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => number.into(),
                _ => float.as_str().into(),
            },
            DeValue::Datetime(moment) => moment.to_string().into(),
        };
        Ok(Entry::bare(scalar))
    }
}
