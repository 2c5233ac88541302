//! Spring's files give the pool that Spring would make, or an error that names the key.

use serde_json::{Value, json};

use crate::{Folder, assert_has};

/// `$core`, `$pool` and `$on` stand for Spring's long keys.
fn expand(text: &str) -> String {
    text.replace("$core", "$pool.core-size")
        .replace("$pool", "spring.task.execution.pool")
        .replace("$on", "spring.config.activate.on-profile")
}

fn with_files(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (name, text) in files {
        folder.write(name, expand(text));
    }
    folder
}

fn name_for(text: &str) -> &'static str {
    if text.contains('=') {
        "a.properties"
    } else {
        "a.yml"
    }
}

#[track_caller]
fn check(text: &str, flags: &str) -> Value {
    with_files(&[(name_for(text), text)]).json(&format!("check {} {flags}", name_for(text)))
}

#[track_caller]
fn assert_refused(text: &str, words: &[&str]) {
    with_files(&[(name_for(text), text)])
        .assert_refused(&format!("check {}", name_for(text)), words);
}

#[track_caller]
fn assert_core(texts: &[&str], core: u32) {
    for text in texts {
        assert_eq!(check(text, "")["settings"]["core_threads"], core, "{text}");
    }
}

/// The table, core, max and capacity of each pool.
fn sizes(report: &Value) -> Value {
    let pools = report["pools"]
        .as_array()
        .map_or(std::slice::from_ref(report), Vec::as_slice);
    let size = |pool: &Value| {
        let settings = &pool["settings"];
        json!([
            pool["table"],
            settings["core_threads"],
            settings["max_threads"],
            settings["queue_capacity"]
        ])
    };
    pools.iter().map(size).collect()
}

#[test]
fn profiles_are_activated_as_spring_does() {
    let yaml = |head: &str| format!("{head}\n$core: 2\n---\n$on: big\n$core: 32");
    let properties = |head: &str| format!("{head}\n$core=2\n#---\n$on[0]=x\n$on[1]=big\n$core=32");
    assert_core(
        &[
            &yaml("spring.profiles: {active: a, group: {a: [b, a], b: 'c, big'}}"),
            &yaml("spring.profiles: {default: a, group.a: big}"),
            &yaml("spring.profiles.group.default: big\nspring.profiles.default: default"),
            &yaml("spring.profiles.include: big\n---\nspring.profiles.include: other"),
            &yaml("spring.profiles.active: [a, '${UNSET_PROFILE:big}']"),
            &yaml("spring.profiles.active: a\n---\nspring.profiles.active: big"),
            &properties("spring.profiles.active[1]=big\nspring.profiles.active[0]=a"),
            &properties("spring.profiles.active[]=a,big"),
            &properties(
                "spring.profiles.active=a\nspring.profiles.group.a[0]=b\nspring.profiles.group.a[1]=big",
            ),
            &properties("spring.profiles.active=a.b\nspring.profiles.group[a.b]=big"),
            "spring.profiles.include: a\n$core: 32\n---\n$on: default\n$core: 1",
            "spring.profiles.active: a\n$core: 2\n---\n$on: ${UNSET_PROFILE:a} & !b\n$core: 32",
            "$core: 2\n---\n$on: ''\n$core: 32",
        ],
        32,
    );
    assert_core(
        &[
            &yaml("spring.profiles: {active: a, default: big}"),
            &yaml("spring.profiles: {active: a, group.A: big}"),
            &properties(
                "spring.profiles.active[0]=a\nspring.profiles.active[1]=big\n#---\nspring.profiles.active[0]=a",
            ),
        ],
        2,
    );
    assert_refused(
        &yaml("spring.profiles: {active: '@env@', default: a}"),
        &["disagree"],
    );
    with_files(&[("a.yml", "$on: big\n$core: 32")])
        .assert_refused("check a.yml --profile default", &["no pool found"]);
    with_files(&[("application.yml", "# nothing")])
        .assert_refused("check application.yml", &["no pool found"]);
}

#[test]
fn only_springs_own_separator_starts_a_document() {
    let text = |separator: &str| {
        format!("spring.profiles.active=a\n$core=32\n#---\n$on=b\n{separator}\n$core=1")
    };
    for separator in ["#---", "!--- \t", "! note\n#---", "# note\n\n#---"] {
        assert_core(&[&text(separator)], 1);
    }
    for comment in [
        "# ---",
        " #---",
        "#----",
        "# note\n#---",
        "#---\n# note",
        "#---\n\n! note",
    ] {
        assert_core(&[&text(comment)], 32);
    }
}

#[test]
fn values_have_springs_types() {
    for (text, key, value) in [
        ("$pool.queue-capacity: 0100", "queue_capacity", json!(64)),
        ("$pool.queue-capacity: '0100'", "queue_capacity", json!(100)),
        ("$pool.queue-capacity=0100", "queue_capacity", json!(100)),
        ("$pool.queue-capacity: 089", "queue_capacity", json!(89)),
        (
            "$pool.queue-capacity: 10_000",
            "queue_capacity",
            json!(10_000),
        ),
        ("$pool.queue-capacity: 0b101", "queue_capacity", json!(5)),
        ("$pool.queue-capacity: 1:30", "queue_capacity", json!(90)),
        ("$pool.queue-capacity=0x10", "queue_capacity", json!(16)),
        (
            "n: 010\n$pool.queue-capacity: ${n}",
            "queue_capacity",
            json!(8),
        ),
        (
            "spring.a: b\nown.queue-capacity: 0100",
            "queue_capacity",
            json!(64),
        ),
        ("queue_capacity: 0100", "queue_capacity", json!(100)),
        (
            "$pool.allow-core-thread-timeout=0",
            "allow_core_timeout",
            json!(false),
        ),
        ("$pool.keep-alive: 2M", "keep_alive", json!("2m")),
        (
            "$pool.keep-alive: P1DT1M30.5S",
            "keep_alive",
            json!("24h 1m 30s"),
        ),
    ] {
        assert_eq!(check(text, "")["settings"][key], value, "{text}");
    }
    let folder = Folder::new();
    folder.write(
        "a.properties",
        b"# Gr\xf6\xdfe\nspring.task.execution.thread-name-prefix=\xe9-",
    );
    assert_eq!(
        folder.json("check a.properties")["settings"]["thread_name_prefix"],
        "é-"
    );
}

#[test]
fn a_merge_goes_by_the_keys_as_they_are_written() {
    let dotted = "a: &a {pool.core-size: 32, pool.max-size: 33}\nspring.task.execution: {<<: *a, pool.max-size: 64}";
    let nested =
        "a: &a {pool: {max-size: 33}}\nspring.task.execution: {pool: {core-size: 32}, <<: *a}";
    for (text, max) in [(dotted, json!(64)), (nested, json!("unlimited"))] {
        let settings = &check(text, "")["settings"];
        assert_eq!(
            (&settings["core_threads"], &settings["max_threads"]),
            (&json!(32), &max)
        );
    }
}

#[test]
fn a_file_that_spring_would_not_start_with_is_not_valid() {
    for duration in [
        "1m30s", "1.5s", "60 s", "60s ", "1w", "P1W", "PT1.5M", "2min", "forever", "-1s",
    ] {
        assert_refused(
            &format!("$pool.keep-alive={duration}"),
            &["line 1", "keep-alive`", "90s"],
        );
    }
    for (text, words) in [
        (
            "spring:\n  a: b\nspring:\n  task.execution.pool.core-size: 4",
            &["line 3", "`spring`", "twice"][..],
        ),
        ("$core: 4\na: {b: 1, b: 2}", &["line 2", "`b`", "twice"]),
        ("$core: 4\na: {<<: 1}", &["line 2", "`<<`"]),
        ("$pool.max-size: unlimited", &["max-size`", "whole number"]),
        (
            "$pool.queue-capacity: 3000000000",
            &["queue-capacity`", "2147483647"],
        ),
        (
            "$pool.queue-capacity=10_000",
            &["queue-capacity`", "whole number"],
        ),
        ("$core:", &["core-size`", "whole number"]),
        ("$core: [4]", &["core-size`", "one value"]),
        (
            "spring.task.execution.shutdown.await-termination-period: 1m30s",
            &["period`"],
        ),
        (
            "spring.task.scheduling.pool.size: 0",
            &["spring.task.scheduling", "at least 1"],
        ),
        (
            "$core: 4\nspring.threads.virtual.enabled: maybe",
            &["virtual.enabled`"],
        ),
        (
            "$core: 4\n---\n$on: !prod\n$core: 5",
            &["`!prod`", "quotes"],
        ),
        ("$core: 4\n---\n$on: a & b | c", &["line 3", "mixes"]),
        (
            "$core: 4\n---\n$on: a\nspring.profiles.include: b",
            &["line 4", "`spring.profiles.include`"],
        ),
        (
            "$core: 4\n---\n$on: a\nspring.profiles.active: a",
            &["line 4", "`spring.profiles.active`"],
        ),
        ("$core=4\nspring.profiles.active[1]=a", &["line 2", "gap"]),
        (
            "$core: 4\n---\nspring.config.activate.on-cloud-platform: k8s",
            &["`k8s`", "kubernetes"],
        ),
    ] {
        assert_refused(text, words);
    }
}

#[test]
fn what_could_change_the_pool_and_is_not_followed_is_named() {
    for (text, key) in [
        (
            "$core: 4\nspring.config.import: [optional:file:more.yml]",
            "`spring.config.import`",
        ),
        (
            "$core: 4\n---\nspring.config.activate.on-profiles: a",
            "on-profiles`",
        ),
        ("$core: 4\nspring.profiles.actives: a", "actives`"),
        (
            "$core: 4\nspring.profiles.include: ${UNSET_PROFILE}",
            "`spring.profiles.include`",
        ),
        (
            "$core: 4\nspring.config.use-legacy-processing: true",
            "use-legacy-processing`",
        ),
        ("\u{feff}$core=4", "byte-order mark"),
    ] {
        assert_refused(text, &[key]);
    }
    for (line, flags, note) in [
        (
            "spring.config.import: 'configserver:'",
            "--alone",
            "`spring.config.import`",
        ),
        (
            "spring.threads.virtual.enabled: ${UNSET_VIRTUAL:true}",
            "",
            "Java 21",
        ),
        (
            "spring.autoconfigure.exclude: [a.TaskExecutionAutoConfiguration]",
            "",
            "no such pool",
        ),
    ] {
        assert_has(
            &check(&format!("$core: 4\n{line}"), flags)["notes"].to_string(),
            &[note],
        );
    }
    assert_core(
        &["spring.profiles.active: a\n$core: 4\n---\n$on: b\nspring.config.import: b.yml"],
        4,
    );
}

#[test]
fn a_platform_that_changes_the_pool_needs_a_choice() {
    let text = |key| {
        format!("$core: 2\n---\nspring.config.activate.on-cloud-platform: kubernetes\n{key}: 32")
    };
    assert_core(&[&text("server.port")], 2);
    assert_core(
        &[&format!(
            "spring.main.cloud-platform: KUBERNETES\n{}",
            text("$core")
        )],
        32,
    );
    let folder = with_files(&[("a.yml", &text("$core"))]);
    folder.assert_refused(
        "check a.yml",
        &["on-cloud-platform`", "SPRING_MAIN_CLOUD_PLATFORM"],
    );
    for (variable, value, core) in [
        ("SPRING_MAIN_CLOUD_PLATFORM", "kubernetes", 32),
        ("SPRING_MAIN_CLOUD_PLATFORM", "none", 2),
        ("SPRING_TASK_EXECUTION_POOL_CORESIZE", "7", 7),
    ] {
        let stdout = folder
            .start_with("check a.yml", &[(variable, value)])
            .finish()
            .stdout;
        assert_has(&stdout, &[&format!("core_threads = {core}\n")]);
    }
}

#[test]
fn the_files_of_an_application_are_read_together() {
    let folder = with_files(&[
        (
            "application.yml",
            "$pool: {core-size: 2, max-size: 50, queue-capacity: 1}",
        ),
        ("application.properties", "$pool.queue-capacity=9"),
        ("application-a.yml", "$core: 10"),
        ("application-b.properties", "$core=20"),
        ("application-broken.yml", "\n$core: many"),
    ]);
    for (args, core, max, capacity) in [
        ("application.yml --profile default", 2, json!(50), json!(9)),
        ("application.yml --profile a,b", 20, json!(50), json!(9)),
        ("./application.yml --profile b,a", 10, json!(50), json!(9)),
        ("application-a.yml", 10, json!(50), json!(9)),
        ("application.yml --alone", 2, json!(50), json!(1)),
        (
            "application-a.yml --alone",
            10,
            json!("unlimited"),
            Value::Null,
        ),
    ] {
        let expected = json!([["spring.task.execution", core, max, capacity]]);
        assert_eq!(
            sizes(&folder.json(&format!("check {args}"))),
            expected,
            "{args}"
        );
    }
    assert_has(
        &folder.text("check application-a.yml"),
        &["together with", "`application.yml`"],
    );
    folder.assert_refused("check application.yml", &["`a`, `b`", "disagree"]);
    folder.assert_refused(
        "check application.yml --profile broken",
        &["application-broken.yml: line 2"],
    );
}

const MANY: &str = "
spring:
  datasource.pools.main.url: x
  task:
    execution.pool: {core-size: 4, max-size: 8}
    scheduling.pool.size: 10
    execution-mail: {thread-name-prefix: mail-, pool: {core-size: 3, max-size: 6, queue-capacity: 40}}
server.tomcat.max-threads: 200
app:
  bulkJobs.core-pool-size: 1
  bulk-jobs.max-pool-size: 2
  workers:
    - {name: a, corePoolSize: 2, maximumPoolSize: 3, queueCapacity: 50}
    - {name: b, corePoolSize: 4, maximumPoolSize: 6, queueCapacity: 10}
";

#[test]
fn every_pool_of_a_file_is_checked() {
    let folder = with_files(&[("a.yml", MANY)]);
    let report = folder.json("check a.yml");
    let expected = json!([
        ["spring.task.execution", 4, 8, null],
        ["spring.task.scheduling", 10, 10, null],
        ["spring.task.execution-mail.pool", 3, 6, 40],
        ["app.bulkJobs", 1, 2, null],
        ["app.workers[0]", 2, 3, 50],
        ["app.workers[1]", 4, 6, 10],
    ]);
    assert_eq!(sizes(&report), expected);
    assert_eq!(
        report["pools"][2]["settings"]["thread_name_prefix"],
        "mail-"
    );
    for pool in report["pools"].as_array().unwrap() {
        assert_eq!(pool["settings"]["growth"], "queue_first");
    }
    for (table, range) in [
        ("spring.task", 0..3),
        ("app.workers", 4..6),
        ("app.workers[1]", 5..6),
    ] {
        let report = folder.json(&format!("check a.yml --table {table}"));
        assert_eq!(
            sizes(&report).as_array().unwrap()[..],
            expected.as_array().unwrap()[range]
        );
    }
    folder.write("again.toml", folder.text("check a.yml"));
    assert_eq!(sizes(&folder.json("check again.toml")), expected);

    let load = folder.json("load a.yml --rate 1 --task-time 1ms --duration 1ms");
    assert_eq!(load["settings"]["core_threads"], 4);
    assert_has(
        &load["notes"].to_string(),
        &["`spring.task.scheduling`", "--table"],
    );
    assert_refused(
        &MANY.replace("corePoolSize: 4", "corePoolSize: 9"),
        &["`app.workers[1]`", "is 9"],
    );
}

#[test]
fn a_list_of_pools_is_read_in_any_format_and_replaced_as_a_whole() {
    for (name, text) in [
        (
            "a.toml",
            "[[pools]]\nmax_size = 3\ncore_size = 2\nqueue_capacity = 5",
        ),
        (
            "a.json",
            r#"{"pools": [{"max_size": 3, "core_size": 2, "queue_capacity": 5}]}"#,
        ),
        (
            "a.properties",
            "pools[0].max_size=3\npools[0].core_size=2\npools[0].queue_capacity=5",
        ),
        (
            "a.yml",
            "pools: [{name: a}, {name: b}]\n---\npools: [{max_size: 3, core_size: 2, queue_capacity: 5}]",
        ),
    ] {
        let report = with_files(&[(name, text)]).json(&format!("check {name}"));
        assert_eq!(sizes(&report), json!([["pools[0]", 2, 3, 5]]), "{name}");
    }
}
