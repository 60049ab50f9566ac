//! What all SVG pictures share: their frame, their style sheet, and text that stays text.

use html_escape::{encode_double_quoted_attribute, encode_text};

use super::text::Tone;

const STYLE: &str = include_str!("../../assets/web/picture.css");
/// How many `series` classes the style sheet has.
const SERIES: usize = 6;

/// A picture that stands alone or inside a page.
pub fn picture(title: &str, width: f64, height: f64, body: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="picture" role="img" aria-label="{}" width="{width:.0}" height="{height:.0}" viewBox="0 0 {width:.0} {height:.0}">
<style>
{STYLE}</style>
<rect class="paper" width="100%" height="100%" rx="8"/>
{body}
</svg>
"#,
        encode_double_quoted_attribute(title)
    )
}

pub fn text(class: &str, x: f64, y: f64, text: &str) -> String {
    format!(r#"<text class="{class}" x="{x:.1}" y="{y:.1}">{}</text>"#, encode_text(text))
}

/// The CSS class of a tone.
pub fn class(tone: Tone) -> String {
    match tone {
        Tone::Series(n) => format!("series{}", n % SERIES),
        _ => format!("{tone:?}").to_lowercase(),
    }
}
