//! Settings in other formats, in tables of a larger file, and in Spring's own files.

use serde_json::{Value, json};

use crate::{Folder, assert_has};

fn with_file(name: &str, contents: &str) -> Folder {
    let folder = Folder::new();
    folder.write(name, contents);
    folder
}

#[track_caller]
fn check(name: &str, contents: &str, flags: &str) -> Value {
    with_file(name, contents).json(&format!("check {name} {flags}"))
}

/// Lines of `key=value` under Spring's executor.
fn spring(lines: &str) -> String {
    lines
        .lines()
        .map(|line| format!("spring.task.execution.{line}\n"))
        .collect()
}

const SERVICE: &str = "
listen = '127.0.0.1:80'
[http]
keep_alive = 75
[pools.mail]
max_size = 3
core_size = 1
[pools.'nightly jobs']
name = 'night'
[search.workers]
core_threads = 5
";

const PROFILES: &str = "
spring.task.execution.pool: {core-size: 2, max-size: 20}
---
spring.config.activate.on-profile: staging | prod
spring.task.execution.pool.coreSize: 6
---
spring:
  profiles: prod & !small
  task.execution.pool.core_size: 9
";

#[test]
fn every_format_reads_the_same() {
    let expected = check(
        "a.toml",
        "name = 'é'\ncore_threads = 3\nkeep_alive = '5s'",
        "",
    );
    for (name, contents) in [
        (
            "a.conf",
            "name = 'é'\ncore_threads = 0x3\nkeepAliveSeconds = 5.0",
        ),
        (
            "a.YAML",
            "\u{feff}name: é\r\ncore-size: 3\r\nkeep-alive: 5s\r\nmax_queue_wait:\r\n",
        ),
        (
            "a.yml",
            "<<: [{name: é, core_threads: 9}, {name: b, keep_alive: 5s}]\ncore_threads: 3",
        ),
        (
            "a.json",
            "\u{feff}{\"name\": \"\\u00e9\", \"corePoolSize\": 3, \"keep_alive\": \"5s\"}",
        ),
        (
            "a.properties",
            "! note\nname : \\u00e9\ncore_threads=9\ncore_threads 3\nkeep_alive=\\\n  5s",
        ),
    ] {
        assert_eq!(check(name, contents, ""), expected, "{name}");
    }
    assert_eq!(
        check("a.toml", "name = '${HOME}'", "")["settings"]["name"],
        "${HOME}"
    );
}

#[test]
fn each_pool_of_a_larger_file_is_checked() {
    let folder = with_file("app.toml", SERVICE);
    let tables = |args: &str| -> Vec<_> {
        let pools = folder.json(args)["pools"].take();
        pools
            .as_array()
            .unwrap()
            .iter()
            .map(|pool| pool["table"].clone())
            .collect()
    };
    assert_eq!(
        tables("check app.toml"),
        ["pools.mail", "pools.nightly jobs", "search.workers"]
    );
    assert_eq!(
        tables("check app.toml --table pools"),
        ["pools.mail", "pools.nightly jobs"]
    );
    assert_eq!(
        folder.json("check app.toml --table pools.mail")["settings"]["max_threads"],
        3
    );
    folder.write("again.toml", folder.text("check app.toml"));
    assert_eq!(
        folder.json("check again.toml"),
        folder.json("check app.toml")
    );

    let load = "load app.toml --rate 1 --task-time 1ms --duration 1ms";
    folder.assert_refused(load, &["several pools", "`pools.mail`", "--table"]);
    assert_eq!(
        folder.json(&format!("{load} --table search.workers"))["settings"]["core_threads"],
        5
    );
    folder.assert_refused("check app.toml --table pool", &["--table", "`pool`"]);
    folder.assert_refused(
        "check app.toml --table http",
        &["in `http`: line 4", "needs a unit"],
    );
}

#[test]
fn springs_keys_are_found_however_they_are_nested() {
    let expected = json!({
        "thread_name_prefix": "task-",
        "core_threads": 3,
        "max_threads": "unlimited",
        "queue": "unbounded",
        "keep_alive": "1m",
        "allow_core_timeout": true,
        "when_full": "abort",
        "growth": "queue_first",
    });
    for (name, contents) in [
        (
            "a.yml",
            "info:\n  version: @project.version@\nspring:\n  task:\n    execution:\n      pool:\n        core-size: 3",
        ),
        (
            "a.yml",
            "a: [1, {b: 2}]\n---\n---\nspring.task:\n  execution.pool.coreSize: '3'\n---\n",
        ),
        (
            "a.yml",
            "base: &base {core_size: 3}\nspring.task.execution.pool: *base",
        ),
        (
            "a.json",
            r#"{"spring": {"task.execution": {"pool": {"core-size": 3}}}}"#,
        ),
        (
            "a.properties",
            "db.url=${UNSET}\nspring.task.execution.pool.core-size = 3 ",
        ),
        ("a.toml", "[spring.task.execution.pool]\ncore-size = 3"),
    ] {
        let report = check(name, contents, "");
        assert_eq!(report["settings"], expected, "{contents}");
        assert_has(&report["warnings"].to_string(), &["never reached"]);
        assert_eq!(
            check(name, contents, "--table spring.task.execution.pool"),
            report
        );
    }
}

#[test]
fn springs_values_mean_what_they_mean_to_spring() {
    for (line, key, value, note) in [
        (
            "pool.keep-alive=90000",
            "keep_alive",
            json!("1m 30s"),
            "defaults",
        ),
        (
            "pool.keep-alive=2500ms",
            "keep_alive",
            json!("2s"),
            "cuts to 2 s",
        ),
        (
            "pool.queue-capacity=-1",
            "queue",
            json!("handoff"),
            "defaults",
        ),
        (
            "thread-name-prefix=7",
            "thread_name_prefix",
            json!("7"),
            "defaults",
        ),
        (
            "pool.core-pool-size=3",
            "core_threads",
            json!(8),
            "`pool.core-pool-size`",
        ),
        (
            "shutdown.await-termination=true",
            "core_threads",
            json!(8),
            "program's job",
        ),
    ] {
        let report = check("a.properties", &spring(line), "");
        assert_eq!(report["settings"][key], value, "{line}");
        assert_has(&report["notes"].to_string(), &[note]);
    }
}

#[test]
fn placeholders_come_from_the_environment_the_file_or_their_default() {
    let lines = spring(
        "pool.core-size=${test.pool-core:${app.size}}\nthread-name-prefix=${TEST_TEAM:a:b}-${app.size}-",
    );
    let folder = with_file(
        "a.properties",
        &format!("app.size=${{TEST_SIZE:3}}\n{lines}"),
    );
    for (variables, core, prefix) in [
        (&[][..], 3, "a:b-3-"),
        (&[("TEST_SIZE", "5")], 5, "a:b-5-"),
        (&[("TEST_POOLCORE", "7"), ("TEST_TEAM", "x")], 7, "x-3-"),
    ] {
        let stdout = folder
            .start_with("check a.properties", variables)
            .finish()
            .stdout;
        assert_has(
            &stdout,
            &[
                &format!("core_threads = {core}\n"),
                &format!("\"{prefix}\""),
            ],
        );
    }
    let own_pool = "spring.application.name: a\nmail.core-pool-size: ${TEST_SIZE:4}\nserver.tomcat.max-threads: 9";
    assert_eq!(check("a.yml", own_pool, "")["settings"]["core_threads"], 4);
}

#[test]
fn profiles_that_disagree_need_a_choice() {
    let folder = with_file("a.yml", PROFILES);
    folder.assert_refused(
        "check a.yml",
        &["`prod`", "`staging`", "`default`", "--profile"],
    );
    folder.assert_refused("check a.yml --profile prdo", &["`prdo`", "`prod`"]);
    for (profiles, core) in [
        ("default", 2),
        ("staging", 6),
        ("prod", 9),
        ("prod,small", 6),
    ] {
        let settings = &folder.json(&format!("check a.yml --profile {profiles}"))["settings"];
        assert_eq!(
            (&settings["core_threads"], &settings["max_threads"]),
            (&core.into(), &20.into())
        );
    }
    let from_environment = folder.start_with("check a.yml", &[("SPRING_PROFILES_ACTIVE", "prod")]);
    assert_has(
        &from_environment.finish().stdout,
        &["core_threads = 9", "`prod` active"],
    );
    let active = check(
        "a.yml",
        &format!("spring.profiles.active: staging{PROFILES}"),
        "",
    );
    assert_eq!(active["settings"]["core_threads"], 6);

    let grouped = format!("spring.profiles.group.live: [prod, small]{PROFILES}");
    assert_eq!(
        check("a.yml", &grouped, "--profile live")["settings"]["core_threads"],
        6
    );

    let agreeing = spring("pool.core-size=3") + "#---\nspring.config.activate.on-profile=dev\n";
    assert_eq!(
        check("a.properties", &agreeing, "")["settings"]["core_threads"],
        3
    );
    let overriding = agreeing + &spring("pool.core-size=4");
    with_file("a.properties", &overriding)
        .assert_refused("check a.properties", &["`dev`", "disagree"]);
}

#[test]
fn a_bad_file_names_the_place_and_the_cause() {
    let doubling: String = (1..60)
        .map(|n| format!("a{n}: &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1))
        .collect();
    for (name, contents, words) in [
        (
            "a.toml",
            "[pools.db]\ncore_thread = 4".to_owned(),
            &["in `pools.db`: line 2", "`core_thread`"][..],
        ),
        (
            "a.toml",
            "[db]\nurl = 'x'".into(),
            &["no pool found", "--table"],
        ),
        (
            "a.yml",
            "spring.datasource.hikari.maximum-pool-size: 5".into(),
            &["no pool found"],
        ),
        (
            "a.yml",
            "name: a\nkeep_alive: 60".into(),
            &["line 2", "needs a unit"],
        ),
        ("a.yml", "name: a\nname: b".into(), &["line 2", "twice"]),
        (
            "a.yml",
            "pool:\n\tcore_threads: 1".into(),
            &["line 2", "tab"],
        ),
        (
            "a.yml",
            "core_threads = 4".into(),
            &["keys and their values"],
        ),
        (
            "a.yml",
            "spring.task.execution.pool:\n  core-size:4".into(),
            &["line 1", "`core-size:4`", "space"],
        ),
        (
            "a.yml",
            "pool:\n  name:\u{a0}a\n  core_threads: 1".into(),
            &["line 2 has a no-break space"],
        ),
        ("a.yml", format!("a0: &a0 1\n{doubling}"), &["64 MiB"]),
        ("a.yml", "- ".repeat(100_000), &["64 deep"]),
        ("a.json", r#"{"name": "a", "name": "b"}"#.into(), &["twice"]),
        ("a.json", "{\n\"name\": 'a'}".into(), &["line 2"]),
        (
            "a.properties",
            spring("pool.core-size=${TEST_UNSET}"),
            &["line 1", "`TEST_UNSET`", "environment"],
        ),
        (
            "a.properties",
            format!("a=${{a}}\n{}", spring("pool.core-size=${a}")),
            &["line 2", "itself"],
        ),
        (
            "a.properties",
            spring("pool.max-size=4"),
            &["core_threads is 8", "defaults apply"],
        ),
        (
            "a.properties",
            spring("pool.keep-alive=60"),
            &["above zero", "60 ms"],
        ),
        (
            "a.properties",
            spring("pool.core-size=2\npool.coreSize=3"),
            &["line 2", "twice"],
        ),
    ] {
        with_file(name, &contents).assert_refused(&format!("check {name}"), words);
    }
}

#[test]
fn an_error_quotes_at_most_a_line_of_a_file() {
    let long = "x".repeat(50_000);
    for (name, contents) in [
        ("a.toml", format!("queue = '{long}'")),
        ("a.toml", format!("{long} = 1")),
        ("a.toml", format!("name = {long}")),
        ("a.yml", format!("name: a: {long}")),
        (
            "a.json",
            format!("{{\"{long}\": {{\"core_threads\": -1}}}}"),
        ),
        (
            "a.properties",
            spring(&format!("pool.core-size=${{{long}}}")),
        ),
    ] {
        let stderr = with_file(name, &contents)
            .start(&format!("check {name}"))
            .finish()
            .stderr;
        assert!(
            stderr.contains("xxx...") && !stderr.contains(&long[..81]),
            "{stderr}"
        );
    }
}
