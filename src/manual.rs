//! The manual. Its pages are the files of the repository's `docs` folder.
//!
//! This module exists only in the documentation.
//!
//! # In the repository
//!
//! These are not part of the package. A checkout of the repository has them.
//!
//! | Path | Holds |
//! |---|---|
//! | `examples/` | Whole programs, such as `postgres-service`, `redis-consumer` and `sqlite-service` |
//! | `alerts/rules.yml` | Alerts for Prometheus |
//! | `tests/` | The tests, with the scenarios that were recorded on the JDK |
//! | `bench/` | The benchmark |

/// A page's links name files, which the rustdoc does not have. The first definition of a link holds,
/// so those of `rustdoc-links.txt` replace the page's own. An image becomes an empty one, which shows its
/// text. Doctests do without these definitions, to keep their line numbers.
macro_rules! page {
    ($name:ident, $file:literal) => {
        #[cfg_attr(not(doctest), doc = include_str!("../docs/rustdoc-links.txt"))]
        #[doc = include_str!(concat!("../docs/", $file))]
        pub mod $name {}
    };
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

page!(tasks, "tasks.md");
page!(from_java, "from-java.md");
page!(from_tokio, "from-tokio.md");
page!(guarantees, "guarantees.md");
page!(overload, "overload.md");
page!(life_cycle, "life-cycle.md");
page!(keys_and_groups, "keys-and-groups.md");
page!(batches, "batches.md");
page!(scheduling, "scheduling.md");
page!(testing, "testing.md");
page!(sizing, "sizing.md");
page!(command, "command.md");
page!(performance, "performance.md");
page!(architecture, "architecture.md");

// The code of these pages needs features.
#[cfg(any(not(doctest), feature = "serde"))]
page!(settings, "settings.md");
#[cfg(any(not(doctest), all(feature = "metrics", feature = "tower")))]
page!(monitoring, "monitoring.md");
#[cfg(any(not(doctest), feature = "inspect"))]
page!(inspecting, "inspecting.md");
