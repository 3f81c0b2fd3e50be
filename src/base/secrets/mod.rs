//! Tells secrets from other text. [`patterns`] knows them by their form, and [`arguments`] by their place.

mod arguments;
mod patterns;

pub use self::arguments::{
    is_secret_name, secret_in, secret_in_pair, secrets_in_argument, secrets_in_environment,
    secrets_in_variable, secrets_within,
};
pub use self::patterns::{has_secret, is_mixed, is_token, may_be_secret, without_secrets};
