//! Draws the board: a row for each pool, and below them the chosen pool in full.

use std::collections::VecDeque;
use std::path::Path;

use corepool::__inspect::Pool;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{
    Block, Padding, Paragraph, RenderDirection, Row, Sparkline, Table, TableState, Wrap,
};

use super::board::{Board, Sample};
use crate::inspect::findings::{self, Finding};
use crate::inspect::settings;
use crate::inspect::tables::{self, Column, NO_POOLS, NO_TIMING};
use crate::output::{inert, number, time};

const KEYS: &str = "q quit   tab next pool   up/down scroll tasks";
const GAP: u16 = 2;
/// The groups go beside the tasks in a terminal this wide, and on one line above them otherwise.
const WIDE: u16 = 120;
const GROUPS_WIDTH: u16 = 36;
/// A chart's bars are whole numbers up to this.
const STEPS: f64 = 1000.0;

pub fn draw(frame: &mut Frame, socket: &Path, board: &mut Board) {
    let pools = &board.snapshot.pools;
    let screen = frame.area();
    let listed = (pools.len() as u16).min(screen.height / 4);
    let [title, list, details, footer] =
        Layout::vertical([Length(1), Length(listed + 2), Fill(1), Length(1)]).areas(screen);

    let heading = match &board.lost {
        None => {
            let socket = inert(&socket.display().to_string());
            let source = format!("  {}, {socket}", tables::source(&board.snapshot));
            Line::from(vec!["corepool top".bold(), source.into()])
        }
        Some(cause) => Line::from(format!("Out of date, reconnecting: {cause}"))
            .red()
            .reversed(),
    };
    frame.render_widget(heading, title);
    frame.render_widget(KEYS.dim(), footer);
    let Some(pool) = pools.get(board.chosen) else {
        return frame.render_widget(NO_POOLS, details);
    };
    draw_pools(frame, list, board);

    let notes = notes(
        pool,
        &findings::about(pool, board.stuck_after),
        details.width,
    );
    board.notes_height = board.notes_height.max(notes.len() as u16);
    let notes_height = board.notes_height.min(details.height / 3);
    let charts_height = (details.height / 4).clamp(4, 8);
    let [notes_area, charts, lists] =
        Layout::vertical([Length(notes_height), Length(charts_height), Fill(1)]).areas(details);
    frame.render_widget(Paragraph::new(notes), notes_area);
    draw_charts(frame, charts, pool, &board.histories[board.chosen]);
    let tasks = draw_groups(frame, lists, pool);
    let stuck = findings::stuck_tasks(pool, board.stuck_after).len();
    draw_tasks(frame, tasks, pool, stuck, &mut board.scroll);
}

fn draw_pools(frame: &mut Frame, area: Rect, board: &Board) {
    let pools = &board.snapshot.pools;
    let verdict = |pool: &Pool| {
        let findings = findings::about(pool, board.stuck_after);
        let words: Vec<_> = findings.iter().map(|found| found.kind.words()).collect();
        (!words.is_empty()).then(|| words.join(", "))
    };
    let figure = |header, text: fn(Sample) -> String| {
        Column::new(header, pools, |pool| text(Sample::of(pool)))
    };
    let columns = [
        Column::new("pool", pools, |pool| pool.name.clone()),
        Column::new("busy", pools, |pool| pool.stats.active.to_string()),
        Column::new("threads", pools, tables::threads),
        Column::new("queue", pools, tables::queue),
        figure("done", |now| tables::rate(now.throughput)),
        figure("wait p99", |now| now.wait_p99.map_or("-".to_owned(), time)),
        figure("rejected", |now| tables::rate(now.rejections)),
        Column::new("state", pools, |pool| verdict(pool).unwrap_or("ok".into())),
    ];
    let table = table(&columns, area.width, |row| match verdict(&pools[row]) {
        Some(_) => Style::new().yellow(),
        None => Style::new(),
    });
    frame.render_stateful_widget(
        table.row_highlight_style(Style::new().reversed()),
        Rect {
            height: area.height.saturating_sub(1),
            ..area
        },
        &mut TableState::new().with_selected(board.chosen),
    );
}

/// Wrapped here, since the layout needs their height.
fn notes(pool: &Pool, findings: &[Finding], width: u16) -> Vec<Line<'static>> {
    let findings = (findings.iter()).map(|finding| (finding.to_string(), Style::new().yellow()));
    let mut lines = Vec::new();
    let totals = tables::totals(pool).into_iter();
    let totals: Vec<_> = totals
        .map(|(label, total)| format!("{label} {total}"))
        .collect();
    let figures = [
        (totals.join("; "), Style::new()),
        (settings::line(&pool.settings), Style::new().dim()),
    ];
    for (text, style) in findings.chain(figures) {
        let options = textwrap::Options::new(width.into()).subsequent_indent("  ");
        let wrapped = textwrap::wrap(&text, options).into_iter();
        lines.extend(wrapped.map(|line| Line::styled(line.into_owned(), style)));
    }
    lines
}

fn draw_charts(frame: &mut Frame, area: Rect, pool: &Pool, history: &VecDeque<Sample>) {
    let areas: [Rect; 5] = Layout::horizontal([Fill(1); 5]).areas(area);
    let mut chart =
        |at: usize, title, colour, value: fn(&Sample) -> f64, show: fn(f64) -> String| {
            let width = areas[at].width.saturating_sub(2).into();
            let values: Vec<_> = history.iter().take(width).map(value).collect();
            let peak = values.iter().copied().fold(0.0, f64::max);
            let bars = values.iter().map(|value| (value / peak * STEPS) as u64);
            let block = panel(title).title_bottom(format!(" peak {} ", show(peak)));
            let chart = Sparkline::default()
                .block(block.padding(Padding::ZERO))
                .direction(RenderDirection::RightToLeft)
                .data(bars)
                .max(STEPS as u64)
                .fg(colour);
            frame.render_widget(chart, areas[at]);
        };
    let wait = if pool.timing.is_some() {
        "wait p99"
    } else {
        "wait (off)"
    };
    chart(0, "busy threads", Color::Cyan, |at| at.busy, number);
    chart(1, "queue", Color::Yellow, |at| at.queued, number);
    chart(
        2,
        "throughput",
        Color::Green,
        |at| at.throughput,
        tables::rate,
    );
    chart(
        3,
        wait,
        Color::Magenta,
        |at| at.wait_p99.unwrap_or(0.0),
        time,
    );
    chart(
        4,
        "rejections",
        Color::Red,
        |at| at.rejections,
        tables::rate,
    );
}

/// Returns what is left of the area.
fn draw_groups(frame: &mut Frame, area: Rect, pool: &Pool) -> Rect {
    if pool.groups.is_empty() {
        return area;
    }
    if area.width < WIDE {
        let [line, rest] = Layout::vertical([Length(1), Fill(1)]).areas(area);
        let groups: Vec<_> = (pool.groups.iter())
            .map(|group| {
                let limits = group.limits.as_ref().map(tables::limits);
                let limits = limits.map(|text| format!(" ({text})")).unwrap_or_default();
                format!("{} {}+{}{limits}", group.name, group.running, group.queued)
            })
            .collect();
        frame.render_widget(
            format!("groups, running+queued: {}", groups.join(", ")),
            line,
        );
        return rest;
    }
    let columns = tables::groups(pool);
    let limits = columns.iter().find(|column| column.header == "limits");
    let width = GROUPS_WIDTH + limits.map_or(0, |column| GAP + column.width() as u16);
    let [rest, groups] = Layout::horizontal([Fill(1), Length(width)]).areas(area);
    let block = panel(&format!("groups: {}, busiest first", pool.group_count));
    let table = table(&columns, block.inner(groups).width, |_| Style::new());
    frame.render_widget(table.block(block), groups);
    rest
}

fn draw_tasks(frame: &mut Frame, area: Rect, pool: &Pool, stuck: usize, scroll: &mut usize) {
    if pool.timing.is_none() {
        let advice = Paragraph::new(NO_TIMING).wrap(Wrap { trim: true });
        return frame.render_widget(advice.block(panel("running tasks")), area);
    }
    let count = pool.running.len();
    let block = panel(&format!("running tasks: {count}, oldest first"));
    let inner = block.inner(area);
    let shown = usize::from(inner.height.saturating_sub(1));
    *scroll = (*scroll).min(count.saturating_sub(shown));
    let columns = tables::running(pool);
    let table = table(&columns, inner.width, |row| {
        if row < stuck {
            Style::new().red()
        } else {
            Style::new()
        }
    });
    let mut state = TableState::new().with_offset(*scroll);
    frame.render_stateful_widget(table.block(block), area, &mut state);
}

fn panel(title: &str) -> Block<'static> {
    Block::bordered()
        .border_style(Color::DarkGray)
        .padding(Padding::horizontal(1))
        .title(format!(" {title} "))
        .title_style(Color::Reset)
}

/// If the columns do not fit, the widest are cut, so that ids and figures stay whole.
fn table(columns: &[Column], width: u16, style: impl Fn(usize) -> Style) -> Table<'_> {
    let room =
        usize::from(width).saturating_sub(usize::from(GAP) * columns.len().saturating_sub(1));
    let wanted: Vec<_> = columns.iter().map(Column::width).collect();
    let capped = |cap: usize| wanted.iter().map(move |wanted| cap.min(*wanted));
    let cap = (1..=room).rfind(|cap| capped(*cap).sum::<usize>() <= room);
    let cap = cap.unwrap_or(1);
    let rows = (0..columns.first().map_or(0, |column| column.cells.len())).map(|row| {
        Row::new(columns.iter().map(|column| column.fitted(row, cap))).style(style(row))
    });
    Table::new(rows, capped(cap).map(|width| Length(width as u16)))
        .header(Row::new(columns.iter().map(|column| column.header)).bold())
        .column_spacing(GAP)
}
