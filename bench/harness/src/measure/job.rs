//! The real work of an awaited task. It belongs to the process, so that it adds nothing to a capture.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::workload::{Job, SLEEP_LENGTH};

const PAGE: usize = 4096;
/// The pages of the file, and the rows of the table.
const ENTRIES: u64 = 1024;

enum Prepared {
    Empty,
    Pread(File),
    Stat(PathBuf),
    Sqlite,
    Sleep,
}

static JOB: OnceLock<(Job, Prepared)> = OnceLock::new();
static DATABASE: Mutex<PathBuf> = Mutex::new(PathBuf::new());

thread_local! {
    static CONNECTION: Connection =
        Connection::open(&*DATABASE.lock().unwrap()).expect("the database is there");
}

/// Makes this the process's job. It can be run for as long as the folder lives.
pub fn prepare(job: Job) -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    let prepared = match job {
        Job::Empty => Prepared::Empty,
        Job::Pread => {
            let mut file = tempfile::tempfile()?;
            (0..ENTRIES).try_for_each(|page| file.write_all(&[page as u8; PAGE]))?;
            Prepared::Pread(file)
        }
        Job::Stat => Prepared::Stat(env::current_exe()?),
        Job::Sqlite => {
            let path = folder.path().join("rows.db");
            Connection::open(&path)?.execute_batch(&format!(
                "PRAGMA synchronous = OFF;
                 PRAGMA journal_mode = WAL;
                 CREATE TABLE rows (id INTEGER PRIMARY KEY, square INTEGER);
                 WITH RECURSIVE n(id) AS (SELECT 0 UNION SELECT id + 1 FROM n WHERE id < {ENTRIES})
                 INSERT INTO rows SELECT id, id * id FROM n;"
            ))?;
            *DATABASE.lock().unwrap() = path;
            Prepared::Sqlite
        }
        Job::Sleep => Prepared::Sleep,
    };
    let (first, _) = JOB.get_or_init(|| (job, prepared));
    ensure!(*first == job, "a process has one job");
    Ok(folder)
}

/// Does the job for this task, and gives its `id` back. It panics at a wrong answer.
#[inline]
pub fn run(id: u64) -> u64 {
    match JOB.get().expect("the job is prepared") {
        (_, Prepared::Empty) => {}
        (_, Prepared::Pread(file)) => read_page(file, id % ENTRIES),
        (_, Prepared::Stat(path)) => assert!(fs::metadata(path).is_ok_and(|it| it.is_file())),
        (_, Prepared::Sqlite) => query_row((id % ENTRIES) as i64),
        (_, Prepared::Sleep) => thread::sleep(SLEEP_LENGTH),
    }
    id
}

#[inline(never)]
fn read_page(file: &File, page: u64) {
    let mut bytes = [0; PAGE];
    let read = read_at(file, &mut bytes, page * PAGE as u64).expect("the file is there");
    assert_eq!((read, bytes[PAGE - 1]), (PAGE, page as u8));
}

fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, bytes, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, bytes, offset);
}

#[inline(never)]
fn query_row(id: i64) {
    let square = CONNECTION.with(|connection| {
        let mut query = connection.prepare_cached("SELECT square FROM rows WHERE id = ?")?;
        query.query_row([id], |row| row.get::<_, i64>(0))
    });
    assert_eq!(square.expect("the query failed"), id * id);
}

/// Stands for work that takes this long on a CPU.
pub fn keep_cpu(length: Duration) {
    let end = Instant::now() + length;
    while Instant::now() < end {}
}
