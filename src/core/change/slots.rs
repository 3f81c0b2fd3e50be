//! The counts, dates and times in a text: the only words that can change without a person reading them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;

const YEAR: &str = r"(?:19|20)\d\d";
const MONTH: &str = r"(?:1[0-2]|0?[1-9])";
const DAY: &str = r"(?:3[01]|[12]\d|0?[1-9])";
const MONTH_NAME: &str = "(?:january|february|march|april|may|june|july|august|september|october|november|december\
                          |jan|feb|mar|apr|jun|jul|aug|sept|sep|oct|nov|dec)";
const WEEKDAY: &str = "(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun)";
const TIME: &str =
    r"(?:2[0-3]|[01]?\d):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?: ?[ap]m)?(?:z|[+-](?:0\d|1[0-4]):?[0-5]\d)?";
/// Seven digits in a row could be a phone number.
const COUNT: &str = r"[1-9]\d{0,2}(?:,\d{3}){1,2}|[1-9]\d{0,5}|0";

/// After one of these, a number says where something goes, and counts nothing.
const NAMES_A_NUMBER: &str = "account address apt box call channel code dial ext extension fax host id issue no \
                              number phone pin port room sms suite tel telephone text to user whatsapp zip";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SlotKind {
    /// A date with its time is one slot, for the date moves too in the end.
    Moment,
    Date,
    Time,
    Count,
}

/// A group for each [`SlotKind`], in that order.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let day = format!("{DAY}(?:st|nd|rd|th)?");
    let date = format!(
        "(?:{WEEKDAY},? )?(?:{YEAR}[-/]{MONTH}[-/]{DAY}|{DAY}[./]{DAY}[./]{YEAR}\
         |{MONTH_NAME} {day},? {YEAR}|{day} {MONTH_NAME},? {YEAR}|{MONTH_NAME} {YEAR})"
    );
    // The second is what `date` prints.
    let moment =
        format!("{date}(?:t|,? |,? at ){TIME}|{WEEKDAY} {MONTH_NAME}  ?{DAY} {TIME}(?: utc| gmt)? {YEAR}");
    let pattern = format!(r"\b(?:({moment})|({date})|({TIME})|({COUNT})|({WEEKDAY}))\b");
    RegexBuilder::new(&pattern).unicode(false).case_insensitive(true).build().expect("a fixed pattern")
});

/// A text, cut at its slots.
#[derive(Default)]
struct SplitText<'a> {
    wording: Vec<&'a str>,
    sorts: Vec<SlotKind>,
    slots: Vec<&'a str>,
}

impl<'a> SplitText<'a> {
    fn of(text: &'a str) -> Self {
        let (mut cut, mut end) = (Self::default(), 0);
        for groups in PATTERN.captures_iter(text.as_bytes()) {
            let sorts = [SlotKind::Moment, SlotKind::Date, SlotKind::Time, SlotKind::Count, SlotKind::Date];
            let found =
                groups.iter().skip(1).zip(sorts).find_map(|(group, sort)| Some((group?.range(), sort)));
            if let Some((place, sort)) = found.filter(|(place, sort)| stands_alone(text, place, *sort)) {
                cut.wording.push(&text[end..place.start]);
                cut.sorts.push(sort);
                end = place.end;
                cut.slots.push(&text[place]);
            }
        }
        cut.wording.push(&text[end..]);
        cut
    }
}

/// False for digits that are part of something else: an address, a phone number, a path or a version.
fn stands_alone(text: &str, place: &Range<usize>, sort: SlotKind) -> bool {
    let before = text[..place.start].trim_end_matches(['(', '[', '"', '\'', '*', '`', '~']);
    let after =
        text[place.end..].trim_start_matches([')', ']', '"', '\'', '*', '`', '.', ',', ';', ':', '!']);
    let is_a_word = before.chars().next_back().is_none_or(char::is_whitespace)
        && after.chars().next().is_none_or(char::is_whitespace);
    if !is_a_word || sort != SlotKind::Count {
        return is_a_word;
    }
    let previous = before.split_whitespace().next_back().unwrap_or_default().trim_end_matches([':', '.']);
    let next = after.split_whitespace().next().unwrap_or_default();
    let is_numeric = |word: &str| word.contains(|c: char| c.is_ascii_digit() || "#+".contains(c));
    let is_a_house_number = text[place.end..].starts_with(' ') && next.starts_with(char::is_uppercase);
    let is_named = NAMES_A_NUMBER.split(' ').any(|name| name.eq_ignore_ascii_case(previous));
    !(is_numeric(previous) || is_numeric(next) || is_a_house_number || is_named)
}

/// Which slots differ between two values of the field at `path`. `None` if anything else does.
pub fn moved(path: &str, old: &Value, new: &Value) -> Option<Vec<usize>> {
    let text = |value: &Value| value.as_str().map(String::from).or(value.as_u64().map(|it| it.to_string()));
    let (old_text, new_text) = text(old).zip(text(new)).filter(|_| old.is_string() == new.is_string())?;
    let (old, new) = (SplitText::of(&old_text), SplitText::of(&new_text));
    // A bare number has no word before it, so its parameter's name says what it is.
    let is_bare_count = old.sorts == [SlotKind::Count] && old.wording == ["", ""];
    if old.wording != new.wording || old.sorts != new.sorts || (is_bare_count && !is_a_limit(path)) {
        return None;
    }
    Some((0..old.slots.len()).filter(|&slot| old.slots[slot] != new.slots[slot]).collect())
}

fn is_a_limit(path: &str) -> bool {
    let keyword = path.rsplit('.').next().unwrap_or_default().to_lowercase();
    ["max", "min", "count", "total"].iter().any(|word| keyword.contains(word))
}
