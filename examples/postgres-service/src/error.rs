//! Why a request failed, and what its client is told.

use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use corepool::{BatchError, RunError, TaskError};
use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Nothing was committed, so the request can be sent again.
    #[error(transparent)]
    Unavailable(anyhow::Error),
    /// Nothing was committed, unless the commit was already on its way.
    #[error("the query timed out")]
    TimedOut,
    #[error(transparent)]
    Failed(anyhow::Error),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::QUERY_CANCELED) => Self::TimedOut,
            _ => Self::Failed(error.into()),
        }
    }
}

impl From<RunError> for Error {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Rejected(_) | RunError::Task(TaskError::Expired | TaskError::Stopped) => {
                Self::Unavailable(error.into())
            }
            RunError::Task(TaskError::TimedOut) => Self::TimedOut,
            _ => Self::Failed(error.into()),
        }
    }
}

impl From<BatchError<Self>> for Error {
    fn from(error: BatchError<Self>) -> Self {
        match error {
            BatchError::Failed(error) => error,
            BatchError::Run(error) => error.into(),
            _ => Self::Failed(error.into()),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let text = format!("{self}\n");
        match self {
            Self::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], text).into_response()
            }
            Self::TimedOut => (StatusCode::GATEWAY_TIMEOUT, text).into_response(),
            Self::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}
