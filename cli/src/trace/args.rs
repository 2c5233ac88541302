//! The flags that name a trace, and say how to read one whose header does not.

use std::path::PathBuf;

use clap::ValueEnum;

use super::number::Mark;
use super::unit::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Times {
    /// When each task was submitted
    Arrivals,
    /// When each task ended, as in most access logs
    Ends,
}

#[derive(clap::Args, Default)]
#[group(skip)]
#[command(next_help_heading = "Real traffic")]
pub struct Args {
    /// A log of tasks: CSV, JSON lines, JMeter's or k6's CSV, or nginx's access log, plain or .gz
    #[arg(long, value_name = "FILE", conflicts_with = "rate")]
    pub trace: Option<PathBuf>,
    /// The header of the times [default: a usual one, such as arrival or timestamp]
    #[arg(long, value_name = "NAME", requires = "trace", conflicts_with = "rate")]
    pub(super) time_column: Option<String>,
    /// The unit of times that are numbers [default: from the header, or from their size]
    #[arg(long, value_name = "UNIT", requires = "trace", conflicts_with = "rate")]
    pub(super) time_unit: Option<Unit>,
    /// What the times are [default: as the header or the format says, or else the worse of the two]
    #[arg(long, value_name = "KIND", requires = "trace", conflicts_with = "rate")]
    pub(super) times: Option<Times>,
    /// The header of the durations [default: a usual one, such as duration or elapsed]
    #[arg(long, value_name = "NAME", requires = "trace")]
    #[arg(conflicts_with_all = ["rate", "task_time"])]
    pub(super) duration_column: Option<String>,
    /// The unit of durations that are bare numbers [default: from the header]
    #[arg(long, value_name = "UNIT", requires = "trace")]
    #[arg(conflicts_with_all = ["rate", "task_time"])]
    pub(super) duration_unit: Option<Unit>,
    /// The decimal mark, for a file that leaves 1,234 in doubt
    #[arg(long, value_name = "MARK", requires = "trace", conflicts_with = "rate")]
    pub(super) decimal_mark: Option<Mark>,
}
