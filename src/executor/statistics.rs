//! Summaries of a partition's numbers, and of how many distinct records it has.

use super::stream::{Flow, Source, failure};
use crate::lang::ScriptError;
use crate::lang::closure::Origin;
use crate::value::{Owned, Tag, Value};

#[inline]
pub fn number(record: Value, origin: &Origin) -> Result<f64, ScriptError> {
    record.as_number().ok_or_else(|| not_a_number(record, origin))
}

#[cold]
fn not_a_number(record: Value, origin: &Origin) -> ScriptError {
    let help = match record.tag() {
        Tag::Str => "turn text into numbers first, with `map(|s| parse_float(s))`",
        Tag::Unit => "drop the blanks first, with `filter(|x| x != ())`",
        _ => "pick the number out of each record first, with `values()` or `map`",
    };
    failure(origin, format_args!("needs numbers, not {}", record.described())).help(help)
}

/// `[count, mean, sum of squared deviations, min, max]`, by Welford's method.
pub fn stats(origin: &Origin, input: &mut Source) -> Flow<Owned> {
    let mut totals = (0i64, [0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY]);
    input(&mut |batch| {
        let (mut count, [mut mean, mut squares, mut min, mut max]) = totals;
        for record in batch {
            let x = number(*record, origin)?;
            let delta = x - mean;
            count += 1;
            mean += delta / count as f64;
            squares += delta * (x - mean);
            // A NaN stays, as it does on the JVM.
            min = if x < min || x.is_nan() { x } else { min };
            max = if x > max || x.is_nan() { x } else { max };
        }
        totals = (count, [mean, squares, min, max]);
        Ok(())
    })?;
    Ok(Owned::build(|arena| arena.collect(std::iter::once(Value::int(totals.0)).chain(totals.1.map(Value::float)))))
}

/// The count in each bucket. The last bucket includes its upper bound.
pub fn histogram(bounds: &[f64], origin: &Origin, input: &mut Source) -> Flow<Owned> {
    let [low, inner @ .., high] = bounds else { return Ok(Owned::build(|arena| arena.array(&[]))) };
    let mut counts = vec![0; inner.len() + 1];
    input(&mut |batch| {
        for record in batch {
            let x = number(*record, origin)?;
            if (*low..=*high).contains(&x) {
                counts[inner.partition_point(|bound| *bound <= x)] += 1;
            }
        }
        Ok(())
    })?;
    Ok(Owned::build(|arena| arena.collect(counts.into_iter().map(Value::int))))
}

/// HyperLogLog registers: for each bucket of hashes, the longest run of leading zeros, plus one.
pub fn registers(precision: u8, input: &mut Source) -> Flow<Owned> {
    let mut registers = vec![0u8; 1 << precision];
    input(&mut |batch| {
        for record in batch {
            let hash = scramble(record.key_hash());
            let rank = (hash << precision).leading_zeros().min(64 - u32::from(precision)) as u8 + 1;
            let register = &mut registers[hash.unbounded_shr(64 - u32::from(precision)) as usize];
            *register = rank.max(*register);
        }
        Ok(())
    })?;
    Ok(Owned::new(Value::blob(&registers)))
}

/// Makes every bit depend on every other, which a hash that is only meant for tables does not promise.
#[inline]
pub fn scramble(hash: u64) -> u64 {
    let hash = (hash ^ (hash >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let hash = (hash ^ (hash >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ (hash >> 31)
}
