//! `corepool top`: a program's pools, live.

mod board;
mod view;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use corepool::__inspect::{Request, Snapshot};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};

use self::board::Board;
use super::args::ViewArgs;
use super::client::Replies;
use crate::flags;
use crate::output::Format;

/// How long to wait for a key before looking for a new snapshot.
const KEY_WAIT: Duration = Duration::from_millis(50);
const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
const PAGE: isize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    view: ViewArgs,
    /// The time between updates. The program sends at most four a second
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = flags::duration)]
    interval: Duration,
}

pub fn run(args: &Args, format: Format) -> Result<()> {
    ensure!(
        format == Format::Text,
        "top has no --json; use `corepool dump --json`"
    );
    let (socket, interval) = (args.view.socket.clone(), args.interval);
    let mut replies = watch(&socket, interval)?;
    let board = Board::new(replies.receive()?, args.view.stuck_after);
    ensure!(
        io::stdout().is_terminal(),
        "top needs a terminal; for a file or a pipe, use `corepool dump`"
    );
    let (sender, updates) = mpsc::channel();
    thread::Builder::new()
        .spawn(move || follow(socket, interval, replies, &sender))
        .context("cannot start a thread")?;

    let shown = ratatui::try_init()
        .and_then(|mut terminal| show(&mut terminal, &args.view.socket, board, &updates));
    let restored = ratatui::try_restore();
    shown.and(restored).context("cannot use the terminal")
}

fn watch(socket: &Path, interval: Duration) -> Result<Replies> {
    Replies::to(&Request::Watch { interval }, socket)
}

/// Connects again after any failure, so that the view outlasts a restart of the program.
fn follow(socket: PathBuf, interval: Duration, first: Replies, updates: &Sender<Result<Snapshot>>) {
    let mut connection = Ok(first);
    loop {
        let error = match connection {
            Err(error) => error,
            Ok(mut replies) => loop {
                match replies.receive() {
                    Ok(snapshot) => drop(updates.send(Ok(snapshot))),
                    Err(error) => break error,
                }
            },
        };
        if updates.send(Err(error)).is_err() {
            return;
        }
        thread::sleep(RECONNECT_PAUSE);
        connection = watch(&socket, interval);
    }
}

fn show(
    terminal: &mut DefaultTerminal,
    socket: &Path,
    mut board: Board,
    updates: &Receiver<Result<Snapshot>>,
) -> io::Result<()> {
    loop {
        terminal.draw(|frame| view::draw(frame, socket, &mut board))?;
        loop {
            if let Ok(update) = updates.try_recv() {
                break board.update(update);
            }
            if event::poll(KEY_WAIT)? {
                match event::read()? {
                    Event::Key(key) if is_quit(key) => return Ok(()),
                    Event::Key(key) if key.is_press() => break press(&mut board, key.code),
                    _ => break,
                }
            }
        }
    }
}

fn is_quit(key: KeyEvent) -> bool {
    matches!(key.code, KeyCode::Char('q') | KeyCode::Esc)
        || (key.code, key.modifiers) == (KeyCode::Char('c'), KeyModifiers::CONTROL)
}

fn press(board: &mut Board, key: KeyCode) {
    match key {
        KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => board.choose_pool(1),
        KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => board.choose_pool(-1),
        KeyCode::Down | KeyCode::Char('j') => board.scroll_by(1),
        KeyCode::Up | KeyCode::Char('k') => board.scroll_by(-1),
        KeyCode::PageDown => board.scroll_by(PAGE),
        KeyCode::PageUp => board.scroll_by(-PAGE),
        KeyCode::Home => board.scroll_by(isize::MIN),
        KeyCode::End => board.scroll_by(isize::MAX),
        _ => {}
    }
}
