//! `plot`: a bar chart of labelled numbers.

use unicode_width::UnicodeWidthStr;

use super::show::label;
use super::text::{Look, Tone, fit, number};
use crate::lang::ScriptError;
use crate::value::Value;

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const WIDEST_CHART: usize = 100;

pub struct Bar {
    label: String,
    value: f64,
    figure: String,
}

/// One bar for each `[label, number]`.
pub fn labelled(records: &[Value]) -> Result<Vec<Bar>, ScriptError> {
    let bar = |record: &Value| {
        let (name, amount) = record.as_pair()?;
        let value = amount.as_number()?;
        let figure = amount.as_int().map_or_else(|| rounded(value, value, 4), number);
        Some(Bar { label: label(name), value, figure })
    };
    let refusal = |record: &Value| {
        ScriptError::new(format!("plot takes numbers or [label, number] pairs, but got {}", record.described()))
            .help("map each record to one of those first; to count records, use countByValue().plot()")
    };
    records.iter().map(|record| bar(record).ok_or_else(|| refusal(record))).collect()
}

/// One bar for each bucket. `bounds` has one more item than `counts`.
pub fn histogram(bounds: &[f64], counts: &[i64]) -> Vec<Bar> {
    let step = bounds.windows(2).map(|pair| pair[1] - pair[0]).next().filter(|step| *step > 0.0);
    let bounds: Vec<String> = bounds.iter().map(|bound| rounded(*bound, step.unwrap_or(*bound), 2)).collect();
    let width = bounds.iter().map(String::len).max().unwrap_or(0);
    let bars = bounds.windows(2).zip(counts).map(|(pair, count)| Bar {
        label: if step.is_some() { format!("{:>width$} to {:>width$}", pair[0], pair[1]) } else { pair[0].clone() },
        value: *count as f64,
        figure: number(count),
    });
    bars.collect()
}

/// `x` with as many decimals as show `digits` digits of `scale`.
fn rounded(x: f64, scale: f64, digits: i32) -> String {
    let magnitude = if scale == 0.0 { 0 } else { scale.abs().log10().floor() as i32 };
    if !x.is_finite() || x.abs() >= 1e15 || magnitude < -6 {
        return format!("{x:.3e}");
    }
    format!("{x:.*}", (digits - 1 - magnitude).max(0) as usize)
}

/// Bars grow from an axis: to the right, or to the left for negative numbers.
pub fn chart(bars: &[Bar], look: Look) -> Vec<String> {
    let width = look.width().min(WIDEST_CHART);
    let labels = bars.iter().map(|bar| bar.label.width()).max().unwrap_or(0).min(width * 2 / 5);
    let figures = bars.iter().map(|bar| bar.figure.len()).max().unwrap_or(0);
    let room = width.saturating_sub(labels + figures + 4).max(1) as f64;

    let finite = |bar: &Bar| if bar.value.is_finite() { bar.value } else { 0.0 };
    let largest = bars.iter().map(|bar| finite(bar).abs()).fold(f64::MIN_POSITIVE, f64::max);
    let shares = || bars.iter().map(|bar| finite(bar) / largest);
    let (low, high) = (shares().fold(0.0, f64::min), shares().fold(0.0, f64::max));
    let scale = room / (high - low).max(1.0);
    let left = (-low * scale).round() as usize;

    let line = |(bar, share): (&Bar, f64)| {
        let negative = "█".repeat((-share * scale).round() as usize);
        // A small amount still gets a sliver, so that it doesn't read as none.
        let eighths = ((share * scale * 8.0) as usize).max(usize::from(share > 0.0));
        let positive = "█".repeat(eighths / 8) + EIGHTHS[eighths % 8];
        let (negative, positive) =
            (look.paint(Tone::Failed, format!("{negative:>left$}")), look.paint(Tone::Running, positive));
        format!(
            "{}  {:>figures$} {negative}{}{positive}",
            fit(&bar.label, labels),
            bar.figure,
            look.paint(Tone::Faint, '│')
        )
    };
    bars.iter().zip(shares()).map(line).collect()
}

/// The bounds and counts of `n` equal buckets, for numbers that are not in an RDD.
pub fn buckets(records: &[Value], n: usize) -> Result<(Vec<f64>, Vec<i64>), ScriptError> {
    let number = |record: &Value| {
        let number = record.as_number().filter(|number| number.is_finite());
        number.ok_or_else(|| {
            ScriptError::new(format!("a histogram needs finite numbers, but got {}", record.described()))
        })
    };
    let numbers: Vec<f64> = records.iter().map(number).collect::<Result<_, _>>()?;
    let (low, high) = numbers.iter().fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(*x), high.max(*x)));
    if !(high - low).is_finite() {
        return Err(ScriptError::new(format!("a histogram cannot span from {low:e} to {high:e}")));
    }
    let n = if low < high { n } else { 1 };
    let bounds: Vec<f64> = (0..=n).map(|at| low + (high - low) * at as f64 / n as f64).collect();
    let mut counts = vec![0; n];
    for x in numbers {
        counts[bounds[1..n].partition_point(|bound| *bound <= x)] += 1;
    }
    Ok((bounds, counts))
}
