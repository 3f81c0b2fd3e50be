//! JSON-RPC request ids.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Id {
    Integer(i64),
    Text(String),
    /// A fraction, an exponent or a huge integer, as it was spelled.
    Numeral(String),
}

impl Id {
    /// Reads a JSON value that is known to be well formed.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::from_str(&self.to_string()).unwrap_or_default()
    }

    pub fn from_json(json: &str) -> Option<Self> {
        match json.as_bytes().first()? {
            b'"' => serde_json::from_str(json).ok().map(Self::Text),
            b'-' | b'0'..=b'9' => {
                Some(json.parse().map_or_else(|_| Self::Numeral(json.into()), Self::Integer))
            }
            _ => None,
        }
    }

    /// The id that a lenient client takes this one for: `"7"` and `7.0` for `7`.
    pub fn coerced(&self) -> Option<Self> {
        match self {
            Self::Integer(_) => None,
            Self::Text(text) => text.parse().ok().map(Self::Integer),
            Self::Numeral(numeral) => {
                let number: f64 = numeral.parse().ok()?;
                (number.fract() == 0.0 && number.abs() < 2f64.powi(53))
                    .then_some(Self::Integer(number as i64))
            }
        }
    }
}

/// The id as JSON.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{}", serde_json::Value::from(text.as_str())),
            Self::Numeral(numeral) => f.write_str(numeral),
        }
    }
}
