//! The keyed operators and the sort agree with naive models, with and without spilling.

use ferro_shell::executor::Input;
use ferro_shell::rdd::{Action, Combiner, Merge, Op, Start};
use ferro_shell::value::{Arena, Owned, Value};
use indexmap::IndexMap;
use rand::rngs::Xoshiro256PlusPlus as Chance;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::harness::*;

const KEY_KINDS: usize = 10;

fn text<'a>(chance: &mut Chance, arena: &'a Arena) -> Value<'a> {
    let prefix = &"a long shared prefix"[..*[0, 0, 3, 6, 8, 10, 11, 12, 20].choose(chance).unwrap()];
    let rest: String = (0..chance.random_range(0..6)).map(|_| ['a', 'b', '\0', 'é'].choose(chance).unwrap()).collect();
    arena.str(&format!("{prefix}{rest}"))
}

fn number(chance: &mut Chance) -> Value<'static> {
    let n = chance.random_range(-900..900);
    match chance.random_range(0..40) {
        0 => Value::float(*[f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY].choose(chance).unwrap()),
        1..20 => Value::int(n),
        _ => Value::float(n as f64 / 2.0),
    }
}

/// Keys of one kind can be sorted with each other.
fn key<'a>(kind: usize, chance: &mut Chance, arena: &'a Arena) -> Value<'a> {
    let small = Value::int(chance.random_range(0..4));
    match kind {
        0 => Value::int(chance.random_range(-2000..2000i64) << (chance.random_range(0..2) * 52)),
        1 => text(chance, arena),
        2 => number(chance),
        3 if chance.random() => Value::int((1 << 53) + chance.random_range(-900..900)),
        3 => Value::float(((1i64 << 53) + chance.random_range(-900..900)) as f64),
        4 => arena.array(&[small, text(chance, arena), number(chance)]),
        5 => arena.collect((0..chance.random_range(0..6)).map(|_| Value::int(chance.random_range(0..5)))),
        6 => arena.array(&[
            arena.pair(small, Value::bool(chance.random())),
            arena.array(&[text(chance, arena)]),
            number(chance),
        ]),
        7 => arena.pair(Value::char(chance.random_range('a'..='z')), Value::blob(arena.slice(&[chance.random()]))),
        8 => Value::int(
            [i64::MAX - 1500, i64::MIN][usize::from(chance.random_bool(0.001))] + chance.random_range(0..=1500),
        ),
        _ if chance.random_bool(0.8) => Value::int(7),
        _ => number(chance),
    }
}

/// Each value is its pair's position, except that some leading pairs hold their own key.
fn pairs<'a>(kind: usize, len: i64, seed: u64, arena: &'a Arena) -> Vec<(Value<'a>, Value<'a>)> {
    let mut chance = Chance::seed_from_u64(seed);
    let keys = (0..len).map(|position| (key(kind, &mut chance, arena), position));
    keys.map(|(key, position)| (key, if position < len / 4 { key } else { Value::int(position) })).collect()
}

/// `op` gives `expected` both with plenty of memory and with so little that it spills.
fn check<'a>(op: Op, inputs: &[&[(Value, Value)]], expected: impl IntoIterator<Item = Value<'a>>) {
    let expected = format!("{:?}", array(expected));
    let arena = Arena::new();
    let records = |pairs: &[(Value, Value)]| array(pairs.iter().map(|(key, value)| arena.pair(*key, *value)));
    let plan = inputs.iter().fold(Plan::new(1), |plan, pairs| plan.source(Op::Records(records(pairs))));
    let tasks = plan.node(op.clone(), (0..inputs.len()).map(Input::Node).collect()).action(Action::Collect);
    for memory in [None, TINY] {
        let ended = Engine::new(1, memory).run(tasks.clone());
        assert!(ended.values() == [expected.as_str()], "{op:?} with {memory:?} on keys like {:?}", inputs[0][0].0);
        assert_eq!(ended.spilled() > 0, memory.is_some(), "{op:?} on keys like {:?}", inputs[0][0].0);
    }
}

fn grouped<'a, const N: usize>(inputs: [&[(Value<'a>, Value<'a>)]; N]) -> IndexMap<Value<'a>, [Vec<Value<'a>>; N]> {
    let mut groups = IndexMap::<_, [Vec<_>; N]>::new();
    for (side, pairs) in inputs.iter().enumerate() {
        for (key, value) in *pairs {
            groups.entry(*key).or_insert_with(|| std::array::from_fn(|_| Vec::new()))[side].push(*value);
        }
    }
    groups
}

#[test]
fn sorts_are_stable_in_both_directions() {
    for kind in 0..KEY_KINDS {
        let arena = Arena::new();
        let input = pairs(kind, 4000, 1, &arena);
        for ascending in [true, false] {
            let mut sorted = input.clone();
            sorted.sort_by(|a, b| if ascending { a.0.compare(b.0) } else { b.0.compare(a.0) }.unwrap());
            check(Op::Sort { ascending }, &[&input], sorted.iter().map(|(key, value)| arena.pair(*key, *value)));
        }
    }
}

#[test]
fn more_runs_than_one_merge_reads_are_merged_in_passes() {
    let arena = Arena::new();
    let input = pairs(0, 100_000, 2, &arena);
    let mut sorted = input.clone();
    sorted.sort_by_key(|(key, _)| key.as_int());
    check(Op::Sort { ascending: true }, &[&input], sorted.iter().map(|(key, value)| arena.pair(*key, *value)));
}

#[test]
fn one_unlike_key_anywhere_fails_a_sort() {
    let arena = Arena::new();
    for (kind, odd) in [(0, Value::str("7")), (1, Value::UNIT), (4, arena.pair(Value::int(1), Value::int(1)))] {
        for (position, memory) in [(0, None), (1500, None), (0, TINY), (2999, TINY)] {
            let mut input = pairs(kind, 3000, 3, &arena);
            input[position].0 = odd;
            let records = Op::Records(array(input.iter().map(|(key, value)| arena.pair(*key, *value))));
            let tasks = Plan::new(1).source(records).then(Op::Sort { ascending: true }).action(Action::Count);
            assert!(Engine::new(1, memory).run(tasks).error().starts_with("method cannot order "));
        }
    }
}

#[test]
fn top_is_the_start_of_a_stable_sort() {
    for kind in 0..KEY_KINDS {
        let arena = Arena::new();
        let keys: Vec<_> = pairs(kind, 3000, 4, &arena).iter().map(|(key, _)| *key).collect();
        for (n, largest) in [(0, true), (1, false), (300, true), (5000, false)] {
            let mut sorted = keys.clone();
            sorted.sort_by(|a, b| if largest { b.compare(*a) } else { a.compare(*b) }.unwrap());
            let expected = array(sorted.iter().take(n).map(|key| arena.pair(*key, *key)));
            let tasks =
                Plan::new(1).source(Op::Records(array(keys.clone()))).action(Action::Top { n, key: None, largest });
            assert!(Engine::new(1, None).run(tasks).values() == [format!("{expected:?}")], "{kind} {n}");
        }
    }
}

#[test]
fn keys_come_by_first_appearance_and_values_in_order() {
    for kind in 0..KEY_KINDS {
        let arena = Arena::new();
        let (left, right) = (pairs(kind, 5000, 5, &arena), pairs(kind, 1000, 6, &arena));
        let groups = grouped([&left]);
        check(Op::Group, &[&left], groups.iter().map(|(key, [values])| arena.pair(*key, Value::array(values))));
        let both = grouped([&left, &right]);
        let nested = both.iter().map(|(key, [a, b])| arena.pair(*key, arena.pair(Value::array(a), Value::array(b))));
        check(Op::CoGroup, &[&left, &right], nested);
        let unmatched = both.iter().filter(|(_, [_, others])| others.is_empty());
        let kept = unmatched.flat_map(|(key, [values, _])| values.iter().map(|value| arena.pair(*key, *value)));
        check(Op::Subtract, &[&left, &right], kept);
    }
}

#[test]
fn keys_of_every_type_can_share_a_table() {
    let (arena, mut chance) = (Arena::new(), Chance::seed_from_u64(7));
    let odd = [Value::UNIT, Value::bool(true), Value::char('\u{1}'), Value::int(1), Value::str("\u{1}")];
    let any = |chance: &mut Chance| match chance.random_range(0..KEY_KINDS + 2) {
        KEY_KINDS => *odd.choose(chance).unwrap(),
        kind if kind > KEY_KINDS => arena.map(&[(Value::str("field"), number(chance))]),
        kind => key(kind, chance, &arena),
    };
    let input: Vec<_> = (0..20_000).map(|_| (any(&mut chance), Value::UNIT)).collect();
    check(Op::Distinct, &[&input], grouped([&input]).keys().map(|key| arena.pair(*key, Value::UNIT)));
}

#[test]
fn a_key_is_started_once_and_folded_from_left_to_right() {
    let mut chance = Chance::seed_from_u64(8);
    let input: Vec<_> = (0..9000).map(|i| (Value::int(chance.random_range(0..4000)), Value::int(i))).collect();
    let step = Merge::Call(closure("capture(|total, x| (total * 31 + x) % 1000003)"));
    type Model = fn(i64) -> i64;
    let starts: [(Start, Model); 3] = [
        (Start::Value, |x| x),
        (Start::Zero(Owned::new(Value::int(5))), |x| 5 * 31 + x),
        (Start::Create(closure("capture(|x| x + 9)")), |x| x + 9),
    ];
    for (start, first) in starts {
        let arena = Arena::new();
        let expected = grouped([&input]).into_iter().map(|(key, [values])| {
            let mut values = values.iter().map(|value| value.as_int().unwrap());
            let start = first(values.next().unwrap());
            arena.pair(key, Value::int(values.fold(start, |total, x| (total * 31 + x) % 1000003)))
        });
        let combiner = Combiner { start, add_value: step.clone(), add_combined: Merge::First };
        check(Op::Combine { combiner, merging: false }, &[&input], expected);
    }
}

#[test]
fn zip_and_cartesian_keep_their_order_past_the_budget() {
    let arena = Arena::new();
    let (left, right) = (pairs(1, 6000, 9, &arena), pairs(4, 6000, 10, &arena));
    let both = |x: &(_, _), y: &(_, _)| arena.pair(arena.pair(x.0, x.1), arena.pair(y.0, y.1));
    check(Op::Zip, &[&left, &right], left.iter().zip(&right).map(|(x, y)| both(x, y)));
    check(Op::Cartesian, &[&left[..3], &right], left[..3].iter().flat_map(|x| right.iter().map(|y| both(x, y))));
}
