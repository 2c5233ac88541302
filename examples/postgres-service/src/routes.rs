//! The HTTP interface.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use corepool::ThreadPool;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::error::Error;
use crate::store::Store;

/// With the queue's capacity, it bounds the memory of a backlog.
const MAX_NOTE_BYTES: usize = 64 << 10;
/// It is also the longest pause that no client notices.
const MAX_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Service {
    store: Store,
    pool: Arc<ThreadPool>,
}

pub fn new(store: Store, pool: Arc<ThreadPool>) -> Router {
    Router::new()
        .route("/notes", post(add_note).get(export_notes))
        .route("/notes/{id}", get(get_note))
        .route("/pause", post(pause))
        .route("/resume", post(resume))
        .route("/status", get(status))
        .layer(DefaultBodyLimit::max(MAX_NOTE_BYTES))
        .with_state(Service { store, pool })
}

/// A request's time budget, for waiting and running together.
struct Timeout(Duration);

impl<S: Sync> FromRequestParts<S> for Timeout {
    type Rejection = (StatusCode, &'static str);

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        let Some(header) = request.headers.get("timeout-ms") else {
            return Ok(Self(MAX_TIMEOUT));
        };
        let millis = header.to_str().ok().and_then(|text| text.parse().ok());
        let bad = (
            StatusCode::BAD_REQUEST,
            "Timeout-Ms must be a whole number\n",
        );
        Ok(Self(
            Duration::from_millis(millis.ok_or(bad)?).min(MAX_TIMEOUT),
        ))
    }
}

async fn add_note(
    State(service): State<Service>,
    Timeout(limit): Timeout,
    text: String,
) -> Result<Response, Error> {
    if text.contains('\0') {
        let bad = (StatusCode::BAD_REQUEST, "PostgreSQL cannot store a NUL\n");
        return Ok(bad.into_response());
    }
    let id = service.store.add(text, limit).await?;
    Ok(format!("{id}\n").into_response())
}

async fn get_note(
    State(service): State<Service>,
    Timeout(limit): Timeout,
    Path(id): Path<i64>,
) -> Result<Response, Error> {
    let note = service.store.get(id, limit).await?;
    let missing = (StatusCode::NOT_FOUND, "no such note\n");
    Ok(note.ok_or(missing).into_response())
}

async fn export_notes(
    State(service): State<Service>,
    Timeout(limit): Timeout,
) -> Result<Response, Error> {
    let mut pages = service.store.export(limit)?.map_err(Error::from);
    // Until the first page, a failure can still have its status. After it, one breaks the body off.
    let first = pages.try_next().await?;
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(pages));
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], body).into_response())
}

/// Answers when no query is running.
async fn pause(State(service): State<Service>) {
    service.pool.pause();
    service.pool.idle().await;
}

async fn resume(State(service): State<Service>) {
    service.store.reconnect();
    service.pool.resume();
}

async fn status(State(service): State<Service>) -> String {
    let stats = service.pool.stats();
    format!(
        "active {}\nqueued {}\ntimed_out {}\npaused {}\n",
        stats.active, stats.queued, stats.timed_out, stats.paused
    )
}
