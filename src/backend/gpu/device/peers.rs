//! Copies from one device to another, for which the host does not wait.

use super::{Buffer, Device, DeviceArray, ThreadStreams};
use crate::error::Result;
use crate::stats::STATS;

impl DeviceArray {
    /// `None` if the words have to go through sealjet's own staging memory. Unlike the driver's, that can be wiped.
    pub fn copy_to(&self, target: &'static Device) -> Result<Option<Self>> {
        let source = self.device();
        if source.driver.as_peer().machine != target.driver.as_peer().machine || self.buffer().needs_wiping() {
            return Ok(None);
        }
        // Two threads may share a slot, so both lock its streams in one order.
        let is_source_first = source.id() < target.id();
        let first = if is_source_first { source } else { target }.thread_streams()?;
        let second = if is_source_first { target } else { source }.thread_streams()?;
        let (sender, receiver) = if is_source_first { (&first, &second) } else { (&second, &first) };

        let buffer = target.enter().and_then(|_entered| receiver.allocate(self.len()))?;
        if let Err(error) = send(self.buffer(), sender, &buffer, receiver) {
            // The copy may be queued with nothing waiting for it, and the buffer is about to be reused.
            let _ = source.enter().and_then(|_entered| sender.synchronize());
            return Err(error);
        }
        buffer.mark_written();
        STATS.count_peer_copy(8 * self.len());
        Ok(Some(Self { is_ciphertext: self.is_ciphertext, ..buffer.into() }))
    }
}

/// The copy is the sender's command, so that its pool knows when the source is free. It follows the earlier uses of the
/// target's memory, and precedes all that the receiver is given later.
fn send(from: &Buffer, sender: &ThreadStreams, to: &Buffer, receiver: &ThreadStreams) -> Result<()> {
    sender.follow(receiver)?;
    let (entered, target) = (sender.device.enter()?, (receiver.device.driver.as_peer(), to.address));
    sender.device.driver.copy_to_peer(sender.stream.handle, target, sender.address(from)?, 8 * from.words)?;
    drop(entered);
    receiver.follow(sender)
}

impl ThreadStreams {
    /// Puts new commands after those that the stream of another device has been given.
    fn follow(&self, other: &Self) -> Result<()> {
        let event = other.stream.event;
        other.device.enter().and_then(|_entered| other.device.driver.record(event, other.stream.handle))?;
        self.device.enter().and_then(|_entered| self.device.driver.wait_in_stream(self.stream.handle, event))
    }
}
