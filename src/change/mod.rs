//! TODO

#[cfg(test)]
mod tests;
