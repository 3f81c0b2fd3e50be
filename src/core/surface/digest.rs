//! SHA-256 digests.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::core::wire::strict;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("a digest is 64 lowercase hex digits")]
pub struct NotADigest;

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The same digest, for what can be megabytes. Without SHA instructions ring takes little over half of sha2's time.
    pub fn of_large(bytes: impl AsRef<[u8]>) -> Self {
        cfg_select! {
            all(feature = "fast-hash", target_os = "linux") => {
                let digest = ring::digest::digest(&ring::digest::SHA256, bytes.as_ref());
                Self(digest.as_ref().try_into().expect("SHA-256 has 32 bytes"))
            }
            _ => Self::of(bytes),
        }
    }

    pub fn of_reader(mut source: impl Read) -> io::Result<Self> {
        let (mut hasher, mut buffer) = (Sha256::new(), [0; 8 << 10]);
        while let length @ 1.. = source.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        Ok(Self(hasher.finalize().into()))
    }

    /// The digest of a value's RFC 8785 text.
    pub fn of_json(value: &Value) -> Self {
        Self::of(strict::canonical(value))
    }

    /// Enough digits to type, and too many for a server to search for a twin of one it has shown.
    pub fn short(&self) -> String {
        self.to_string()[..16].into()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut hex = [0; 64];
        hex::encode_to_slice(self.0, &mut hex).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&hex).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.short())
    }
}

impl FromStr for Digest {
    type Err = NotADigest;

    fn from_str(hex: &str) -> Result<Self, NotADigest> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(hex, &mut bytes).map_err(|_| NotADigest)?;
        if hex.contains(char::is_uppercase) { Err(NotADigest) } else { Ok(Self(bytes)) }
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        String::deserialize(reader)?.parse().map_err(de::Error::custom)
    }
}
