//! The figures and tables that `top` and `dump` both show.

use std::fmt;

use corepool::__inspect::{Limits, Period, Pool, Snapshot, Task};
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use super::settings;
use crate::output::{number, time};

pub const NO_POOLS: &str = "The program serves no pool that is still running.";
pub const NO_TIMING: &str = "The pool does not track its tasks. To see them and their waits, build \
                             it with `.timing(Sampling::OneIn(16))`.";

pub struct Column {
    pub header: &'static str,
    pub cells: Vec<String>,
    kept: Kept,
}

/// The part of a cell that stays when it is too wide.
#[derive(Clone, Copy)]
enum Kept {
    Start,
    End,
}

impl Column {
    pub fn new<T>(header: &'static str, rows: &[T], cell: impl Fn(&T) -> String) -> Self {
        let cells = rows.iter().map(cell).collect();
        Self {
            header,
            cells,
            kept: Kept::Start,
        }
    }

    /// In the terminal's cells, of which some letters take two.
    pub fn width(&self) -> usize {
        let widths = self.cells.iter().map(|cell| cell.width());
        widths.fold(self.header.len(), usize::max)
    }

    /// The cell, cut to `width` with a mark where it was cut.
    pub fn fitted(&self, row: usize, width: usize) -> String {
        let cell = &self.cells[row];
        if cell.width() <= width {
            return cell.clone();
        }
        let room = width.saturating_sub(1);
        match self.kept {
            Kept::Start => format!("{}…", cell.unicode_truncate(room).0),
            Kept::End => format!("…{}", cell.unicode_truncate_start(room).0),
        }
    }
}

/// Without the columns that no task has a value for.
pub fn running(pool: &Pool) -> Vec<Column> {
    let tasks = &pool.running;
    let text = |header, text: fn(&Task) -> &Option<String>| {
        Column::new(header, tasks, |task| or_blank(text(task)))
    };
    let mut columns = vec![
        Column::new("id", tasks, |task| task.id.to_string()),
        Column::new("age", tasks, |task| time(task.age_seconds)),
        Column::new("state", tasks, |task| {
            or_blank(&task.interrupted.then_some("interrupted"))
        }),
        text("label", |task| &task.label),
        text("key", |task| &task.key),
        text("group", |task| &task.group),
        Column {
            kept: Kept::End,
            ..Column::new("thread", tasks, |task| task.thread.clone())
        },
        Column::new("os id", tasks, |task| or_blank(&task.os_thread_id)),
        Column {
            kept: Kept::End,
            ..text("submitted at", |task| &task.location)
        },
    ];
    columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
    columns
}

pub fn groups(pool: &Pool) -> Vec<Column> {
    let mut columns = vec![
        Column::new("group", &pool.groups, |group| group.name.clone()),
        Column::new("running", &pool.groups, |group| group.running.to_string()),
        Column::new("queued", &pool.groups, |group| group.queued.to_string()),
    ];
    if pool.groups.iter().any(|group| group.limits.is_some()) {
        columns.push(Column::new("limits", &pool.groups, |group| {
            or_blank(&group.limits.as_ref().map(limits))
        }));
    }
    columns
}

pub fn limits(limits: &Limits) -> String {
    let parts = [
        (limits.weight != 1).then(|| format!("weight {}", limits.weight)),
        limits.max_running.map(|most| format!("{most} at once")),
        (limits.rate.as_ref())
            .map(|rate| format!("{} per {}", rate.starts, time(rate.period_seconds))),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn or_blank(value: &Option<impl fmt::Display>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

/// A count and the most that it may be. A limit too large to reach is none.
fn out_of(count: usize, limit: Option<usize>) -> String {
    match limit.filter(|limit| *limit < i32::MAX as usize) {
        Some(limit) => format!("{count}/{limit}"),
        None => count.to_string(),
    }
}

pub fn threads(pool: &Pool) -> String {
    out_of(pool.stats.threads, settings::ceiling(pool))
}

pub fn queue(pool: &Pool) -> String {
    out_of(pool.stats.queued, settings::capacity(pool))
}

pub fn rate(per_second: f64) -> String {
    number(per_second) + "/s"
}

pub fn per_second(period: &Period, count: u64) -> f64 {
    match count {
        0 => 0.0,
        count => count as f64 / period.seconds,
    }
}

/// Each count since the pool was built, with its rate now. Troubles that never happened are left out.
pub fn totals(pool: &Pool) -> Vec<(&'static str, String)> {
    let (stats, recent, by) = (&pool.stats, &pool.recent, &pool.stats.dropped_by);
    let causes = [
        (by.expired, "expired"),
        (by.cancelled, "cancelled"),
        (by.discarded, "discarded"),
        (by.stopped, "stopped"),
    ];
    let causes = causes.iter().filter(|(count, _)| *count > 0);
    let causes: Vec<_> = causes
        .map(|(count, cause)| format!("{count} {cause}"))
        .collect();
    let causes = format!(" ({})", causes.join(", "));
    let usual = [
        ("completed", stats.completed, "", recent.completed),
        ("rejected", stats.rejected, "", recent.rejected),
    ];
    let troubles = [
        ("dropped", stats.dropped, &*causes, recent.dropped),
        ("timed out", stats.timed_out, "", recent.timed_out),
        ("panicked", stats.panicked, "", recent.panicked),
        ("failed runs", stats.failed_runs, "", recent.failed_runs),
    ];
    let troubles = troubles.into_iter().filter(|(_, total, ..)| *total > 0);
    let line = |(label, total, detail, lately)| {
        let now = rate(per_second(recent, lately));
        (label, format!("{total}{detail}, now {now}"))
    };
    usual.into_iter().chain(troubles).map(line).collect()
}

pub fn source(snapshot: &Snapshot) -> String {
    let access = if snapshot.changes_allowed {
        "changes allowed"
    } else {
        "read-only"
    };
    format!("process {}, {access}", snapshot.pid)
}
