//! Messages that wait at a closed gate.

use std::collections::VecDeque;

use crate::core::wire::Message;

pub const MAX_QUEUED: usize = 64 << 20;

pub struct Queue<T> {
    items: VecDeque<T>,
    bytes: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), bytes: 0 }
    }
}

impl<T: AsRef<Message>> Queue<T> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, item: T) {
        self.bytes += weight(&item);
        self.items.push_back(item);
    }

    pub fn put_back(&mut self, item: T) {
        self.bytes += weight(&item);
        self.items.push_front(item);
    }

    pub fn pop(&mut self) -> Option<T> {
        self.items.pop_front().inspect(|item| self.bytes -= weight(item))
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter()
    }

    pub fn take_last(&mut self, wanted: impl FnMut(&T) -> bool) -> Option<T> {
        let index = self.items.iter().rposition(wanted)?;
        self.items.remove(index).inspect(|item| self.bytes -= weight(item))
    }

    /// Takes the items that `wanted` picks out of turn, in their order.
    pub fn extract(&mut self, mut wanted: impl FnMut(&T) -> bool) -> VecDeque<T> {
        let (taken, left): (VecDeque<T>, _) = self.items.drain(..).partition(|item| wanted(item));
        self.items = left;
        self.bytes -= taken.iter().map(weight).sum::<usize>();
        taken
    }
}

/// Counts the slot too, or a flood of tiny messages would cost many times the limit.
fn weight<T: AsRef<Message>>(item: &T) -> usize {
    item.as_ref().text().len() + size_of::<T>()
}

impl AsRef<Message> for Message {
    fn as_ref(&self) -> &Message {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_leaves_the_queue_no_longer_counts() {
        let mut queue = Queue::default();
        ["a", "b", "c"].into_iter().for_each(|method| queue.push(Message::notification(method, None)));
        let each = queue.bytes() / 3;
        queue.extract(|message| message.method() == Some("b"));
        let first = queue.pop().unwrap();
        assert!(each > first.text().len() && queue.bytes() == each);
        queue.put_back(first);
        assert_eq!(queue.bytes(), 2 * each);
    }
}
