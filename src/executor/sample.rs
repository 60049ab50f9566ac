//! Random samples. A partition's draws depend only on the seed and its number.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;

use super::stream::{Flow, Sink, Source, emit, failure, pair};
use crate::lang::ScriptError;
use crate::lang::closure::Origin;
use crate::rdd::Sampler;
use crate::value::{Owned, Rows, Value};

/// A sketch starts by keeping one key in this many. It is prime, so that it does not keep step with cycles in the data.
const SPACING: usize = 2039;
/// With this many keys, it drops every other one.
const MAX_SPACED: usize = 4096;

fn stream(seed: u64, partition: usize) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed ^ (partition as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

/// How often to repeat a record that should appear `mean` times on average.
fn repeats(distribution: Option<Poisson<f64>>, rng: &mut Xoshiro256PlusPlus) -> usize {
    distribution.map_or(0, |poisson| rng.sample(poisson) as usize)
}

pub fn sample(
    sampler: &Sampler,
    seed: u64,
    partition: usize,
    origin: &Origin,
    input: &mut Source,
    out: &mut Sink,
) -> Flow {
    let mut rng = stream(seed, partition);
    match sampler {
        Sampler::Between { low, high } => {
            input(&mut |batch| emit(batch.iter().copied().filter(|_| (*low..*high).contains(&rng.random())), out))
        }
        Sampler::Repeated(mean) => {
            let poisson = Poisson::new(*mean).ok();
            input(&mut |batch| {
                emit(batch.iter().flat_map(|x| std::iter::repeat_n(*x, repeats(poisson, &mut rng))), out)
            })
        }
        Sampler::ByKey { fractions, with_replacement } => input(&mut |batch| {
            let mut chosen = Vec::new();
            for record in batch {
                let fraction = fraction_for(pair(*record, origin)?.0, fractions, origin)?;
                let times = match with_replacement {
                    true => repeats(Poisson::new(fraction).ok(), &mut rng),
                    false => usize::from(rng.random::<f64>() < fraction),
                };
                chosen.push(std::iter::repeat_n(*record, times));
            }
            emit(chosen.into_iter().flatten(), out)
        }),
    }
}

fn fraction_for(key: Value, fractions: &Owned, origin: &Origin) -> Result<f64, ScriptError> {
    fractions.get().as_fields().and_then(|fields| fields.get(key)?.as_number()).ok_or_else(|| {
        let help = format!("give every key one, 0.0 to drop it; the fractions are {}", fractions.get().brief());
        failure(origin, format_args!("has no fraction for the key {}", key.described())).help(help)
    })
}

/// The result of [`crate::rdd::Action::Sketch`].
pub fn sketch(size: usize, seed: u64, partition: usize, origin: &Origin, input: &mut Source) -> Flow<Owned> {
    let mut rng = stream(seed, partition);
    // A key that loses its place stays in `drawn`; there are only about size * ln(count / size) of them.
    let (mut drawn, mut chosen, mut count) = (Rows::new(), Vec::new(), 0);
    let (mut spaced, mut spacing) = (Rows::new(), SPACING);
    input(&mut |batch| {
        for record in batch {
            let (key, _) = pair(*record, origin)?;
            count += 1;
            if count == (spaced.len() + 1) * spacing {
                spaced.push(key);
                if spaced.len() == MAX_SPACED {
                    (spaced, spacing) = (spaced.as_slice().iter().copied().step_by(2).collect(), spacing * 2);
                }
            }
            if count <= size {
                chosen.push(drawn.len());
            } else if let Some(place) = chosen.get_mut(rng.random_range(0..count)) {
                *place = drawn.len();
            } else {
                continue;
            }
            drawn.push(key);
        }
        Ok(())
    })?;
    Ok(Owned::build(|arena| {
        let keys = arena.collect(chosen.iter().map(|at| arena.copy(drawn.as_slice()[*at])));
        arena.array(&[Value::int(count as i64), keys, arena.copy(Value::array(spaced.as_slice()))])
    }))
}
