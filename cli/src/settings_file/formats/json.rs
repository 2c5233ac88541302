//! JSON. `serde_json::Value` would hide a key that is given twice, so this visits each one.

use std::fmt;

use anyhow::Result;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::settings_file::entry::{Budget, Entry};

pub fn parse(text: &str) -> Result<Vec<Entry>> {
    let mut json = serde_json::Deserializer::from_str(text);
    let entries = Entries(&mut Budget::default()).deserialize(&mut json)?;
    json.end()?;
    Ok(entries)
}

struct Entries<'a>(&'a mut Budget);

impl<'de> DeserializeSeed<'de> for Entries<'_> {
    type Value = Vec<Entry>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<Entry>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Entries<'_> {
    type Value = Vec<Entry>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<Entry>, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            let inner = map.next_value_seed(Entries(self.0))?;
            entries.extend(self.0.nest(&key, None, inner).map_err(Error::custom)?);
        }
        Ok(Entry::table(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Vec<Entry>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(Entries(self.0))? {
            items.push(item);
        }
        self.0.list(items).map_err(Error::custom)
    }

    fn visit_unit<E>(self) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(value))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Vec<Entry>, E> {
        Ok(Entry::bare(value))
    }
}
