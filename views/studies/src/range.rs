//! The values that a search gives one `param`.

use std::str::FromStr;

use pnc_net::Number;

pub(crate) const MOST_POINTS: usize = 100_000;

#[derive(Clone, Debug)]
pub struct Range {
    pub name: String,
    /// As they would be written after `-D`.
    pub values: Vec<String>,
}

/// `cars=2..=6`, `gap=10.0..=50.0 step 2.5`, or `rule=Timid, Bold(2, 3)`.
impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Range, String> {
        let (name, values) = text.split_once('=').ok_or("write it as NAME=FROM..=TO or NAME=A,B,C")?;
        let listed = pnc_play::split_list(values);
        let values = match (&listed[..], values.split_once("..")) {
            ([_], Some((low, rest))) => stepped(low.trim(), rest)?,
            _ if listed.contains(&"") => return Err("one of the values is empty".into()),
            _ => listed.into_iter().map(String::from).collect(),
        };
        Ok(Range { name: name.trim().into(), values })
    }
}

fn stepped(low: &str, rest: &str) -> Result<Vec<String>, String> {
    let (rest, is_inclusive) = rest.strip_prefix('=').map_or((rest, false), |rest| (rest, true));
    let (high, step) = rest.split_once("step").map_or((rest, None), |(high, step)| (high, Some(step)));
    let is_real = [low, high, step.unwrap_or_default()].iter().any(|text| text.contains('.'));
    if is_real && step.is_none() {
        return Err("a range of reals needs a step, as in `10.0..=50.0 step 2.5`".into());
    }
    let number = |text: &str| Number::parse(text.trim()).ok_or(format!("`{}` is not a number", text.trim()));
    let (low, high, step) = (number(low)?, number(high)?, number(step.unwrap_or("1"))?);
    if step <= Number::ZERO {
        return Err("the step must be above zero".into());
    }
    let all = std::iter::successors(Some(low), |value| Some(value + &step));
    let within =
        all.take_while(|value| *value < high || (is_inclusive && *value == high)).take(MOST_POINTS + 1);
    let values: Vec<String> =
        within.map(|value| if is_real { value.as_real() } else { value.to_string() }).collect();
    match values.len() {
        0 => Err("the range is empty".into()),
        1..=MOST_POINTS => Ok(values),
        _ => Err(format!("the range has more than {MOST_POINTS} values")),
    }
}
