//! Whether `1,234` is about one or about a thousand, as the file's other numbers tell.

use anyhow::{Result, bail};

use super::number::{Mark, Number, Shape};
use super::traffic::Task;
use super::unit::Unit;
use crate::output::quote;

#[derive(Clone, Copy)]
pub enum Field {
    Arrival,
    Length,
    /// A start or an end, of which only the difference is kept.
    Bound,
}

/// Where a number stands.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub line: u64,
    pub task: usize,
    pub field: Field,
}

/// The numbers seen with one mark.
#[derive(Default)]
struct Evidence {
    is_decimal: bool,
    /// The line and the text of the first that has two readings.
    first_doubt: Option<(u64, String)>,
    /// A task's index, and its field's value if the mark is between thousands.
    if_thousands: Vec<(u32, Field, i64)>,
}

pub struct Marks {
    given: Option<Mark>,
    point: Evidence,
    comma: Evidence,
    /// Beside `950`, `1.200` looks like thousands.
    has_small_whole_number: bool,
}

impl Marks {
    pub fn new(given: Option<Mark>) -> Self {
        Self {
            given,
            point: Evidence::default(),
            comma: Evidence::default(),
            has_small_whole_number: false,
        }
    }

    fn of(&mut self, mark: Mark) -> &mut Evidence {
        match mark {
            Mark::Point => &mut self.point,
            Mark::Comma => &mut self.comma,
        }
    }

    /// The number's value, which `correct` may yet change.
    pub fn read(&mut self, number: Number, unit: Unit, cell: Cell<'_>) -> Option<i64> {
        match number.shape {
            Shape::InDoubt(mark) if self.given == Some(mark) => {}
            Shape::InDoubt(_) if self.given.is_some() => return number.as_thousands().nanos(unit),
            Shape::Whole => self.has_small_whole_number |= number.whole_digits() <= 3,
            Shape::Shows(mark) => self.of(mark).is_decimal = true,
            Shape::InDoubt(mark) => {
                let evidence = self.of(mark);
                evidence
                    .first_doubt
                    .get_or_insert_with(|| (cell.line, quote(cell.text)));
                if !evidence.is_decimal {
                    let nanos = number.as_thousands().nanos(unit)?;
                    evidence
                        .if_thousands
                        .push((cell.task as u32, cell.field, nanos));
                }
            }
        }
        number.nanos(unit)
    }

    /// Gives each number that was in doubt the reading that the whole file supports.
    pub fn correct(self, separator: Option<u8>, tasks: &mut [Task]) -> Result<()> {
        // With no evidence: spreadsheets use semicolons where the comma is the decimal mark.
        let comma_is_usual = separator == Some(b';');
        let point_is_usual =
            !comma_is_usual || !(self.has_small_whole_number || self.comma.first_doubt.is_some());
        for (this, other, is_usual) in [
            (&self.point, &self.comma, point_is_usual),
            (&self.comma, &self.point, comma_is_usual),
        ] {
            let Some((line, text)) = &this.first_doubt else {
                continue;
            };
            let can_correct =
                || (this.if_thousands.iter()).all(|(_, field, _)| !matches!(field, Field::Bound));
            match (this.is_decimal, other.is_decimal) {
                (true, false) => {}
                (false, false) if is_usual => {}
                (false, true) if can_correct() => {
                    for &(task, field, nanos) in &this.if_thousands {
                        let task = &mut tasks[task as usize];
                        match field {
                            Field::Arrival => task.arrival = nanos,
                            Field::Length => task.length = nanos,
                            Field::Bound => {}
                        }
                    }
                }
                _ => bail!(
                    "line {line}: {text} is ambiguous, as it may have decimals or thousands; \
                     give --decimal-mark point or --decimal-mark comma"
                ),
            }
        }
        Ok(())
    }
}
