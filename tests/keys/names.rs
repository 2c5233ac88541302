//! Which names are one key, and how they are shown.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use corepool::Key;

use crate::fixtures::*;

/// Each row is one key, given in several ways. The rows are in ascending order.
fn rows() -> Vec<Vec<Key>> {
    let (text, bytes) = ("né", "né".as_bytes());
    vec![
        vec![(-7_i8).into(), (-7_i128).into()],
        vec![7_u8.into(), 7_i64.into(), 7_u128.into()],
        vec!["".into(), b"".into()],
        vec!["(a, 7)".into()],
        vec!["7".into(), b"7".into(), [b'7'].into()],
        vec![
            text.into(),
            text.to_owned().into(),
            (&text.to_owned()).into(),
            Box::<str>::from(text).into(),
            Cow::from(text).into(),
            Arc::<str>::from(text).into(),
            bytes.into(),
            bytes.to_vec().into(),
            (&bytes.to_vec()).into(),
            Box::<[u8]>::from(bytes).into(),
            Arc::<[u8]>::from(bytes).into(),
        ],
        vec![b"\xff".into()],
        vec![(7, "a").into()],
        vec![("a", 7_u8).into(), (b"a", &Key::from(7_i64)).into()],
        vec![("a", 7, 8).into(), (String::from("a"), 7_u64, 8_u8).into()],
        vec![("a", 8).into()],
        vec![("a", "bc").into()],
        vec![("a", (7, 8)).into()],
        vec![("ab", "c").into()],
        vec![(("a", 7), 8).into()],
    ]
}

#[test]
fn names_are_equal_ordered_and_hashed_by_value() {
    let (rows, seed) = (rows().into_iter().enumerate(), RandomState::new());
    let keys = Vec::from_iter(rows.flat_map(|(row, keys)| keys.into_iter().map(move |k| (row, k))));
    for (row, key) in &keys {
        for (other_row, other) in &keys {
            let is_same = row == other_row;
            assert_eq!(key == other, is_same, "{key:?}, {other:?}");
            assert_eq!(key.cmp(other), row.cmp(other_row), "{key:?}, {other:?}");
            assert_eq!(seed.hash_one(key) == seed.hash_one(other), is_same);
        }
    }
}

#[test]
fn a_task_waits_for_its_key_however_that_was_given_and_for_no_other() {
    bounded(|| {
        let pool = ThreadPool::fixed(2).build().unwrap();
        for (held, same) in rows().iter().enumerate() {
            let (_, gate) = hold(pool.task().key(&same[0]));
            let submit = |key| pool.task().key(key).submit(|| ()).unwrap();
            let followers = Vec::from_iter(same.iter().cloned().map(submit));
            for (_, other) in rows().into_iter().enumerate().filter(|row| row.0 != held) {
                submit(other[0].clone()).join().unwrap();
            }
            assert!(!followers.iter().any(TaskHandle::is_finished), "{same:?}");
            gate.open();
            assert!(pool.wait_idle(PATIENCE));
        }
    });
}

#[test]
fn text_and_its_bytes_are_one_group_and_a_pair_is_a_group_too() {
    let pool = single();
    let (_, _gate) = hold(pool.task().group("acme"));
    pool.task().group(b"acme").execute(|| ()).unwrap();
    pool.task().group(("acme", 7)).execute(|| ()).unwrap();
    assert_eq!(groups(&pool), ["acme 1+1", "(acme, 7) 0+1"]);
}

#[test]
fn a_name_is_shown_as_it_was_given() {
    let key = Key::from(("é\n", b"\xff\n", -7));
    assert_eq!(key.to_string(), "(é\n, \\xff\\n, -7)");
    assert_eq!(format!("{key:?}"), r#"("é\n", b"\xff\n", -7)"#);
    assert_eq!(format!("{:>4}", Key::from("é")), "   é");
}

#[test]
fn a_key_takes_no_more_than_32_bytes() {
    assert!(size_of::<Option<Key>>() <= 32);
}
