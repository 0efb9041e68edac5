//! Shards in one process.

use super::{Shard, Transport, merge};
use crate::Result;

/// Asks its shards one after another.
pub struct InProcess<'a> {
    shards: Vec<Shard<'a>>,
    brief: Vec<u8>,
}

impl<'a> InProcess<'a> {
    /// A transport to these `shards`.
    pub fn new(shards: Vec<Shard<'a>>) -> Self {
        Self {
            shards,
            brief: Vec::new(),
        }
    }
}

impl Transport for InProcess<'_> {
    fn brief(&mut self, brief: Vec<u8>) -> Result<()> {
        self.brief = brief;
        Ok(())
    }

    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.shards.iter().try_fold(merge(&[])?, |total, shard| {
            merge(&[&total, &shard.answer(&self.brief, &request)?])
        })
    }
}
