//! The messages that cross between Rust and Java, over Unix sockets in private folders. `Link.java` is the other end.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

/// Java cannot make a longer array.
pub const MAX_BYTES: usize = i32::MAX as usize - 8;

/// Each comment gives a message's numbers, and then its bytes. A list is its length followed by its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    // From the shell to the bridge.
    /// Id; a broadcast's value.
    Share,
    /// Id.
    Unshare,
    /// Set, stage, the stage's partitions, the shuffle written or -1, its reducers, and lists of the shuffles read,
    /// the broadcasts, the partitions to run, and for each an executor or -1; the assignment.
    Submit,
    Cancel,
    /// Shuffle.
    DropShuffle,

    // From the bridge to the shell.
    /// None; the application's id.
    Ready,
    /// None; the message, a zero byte and the advice.
    Failed,
    /// Executor, cores; its name.
    ExecutorAdded,
    /// Executor; the reason.
    ExecutorLost,
    /// Set, partition, attempt.
    TaskStarted,
    /// Set, partition, attempt, executor; the report, or nothing if the task did not get that far.
    TaskEnded,
    /// Set, 1 if it has to be submitted again, then pairs of shuffle and map for missing outputs; Spark's error.
    SetEnded,

    // Between one task and its worker.
    /// Set, partition, attempt.
    Run,
    /// A broadcast's id, or -1 for the assignment. One `Data` answers it.
    Need,
    /// Shuffle, reducer. Any number of `Data` and an `End` answer it.
    Fetch,
    Data,
    End,
    /// The set, once the bridge passes it to the shell; a line.
    Print,
    /// Reducer; a piece.
    Block,
    /// None; the report.
    Report,
}

const KINDS: [Kind; 20] = {
    use Kind::*;
    [
        Share,
        Unshare,
        Submit,
        Cancel,
        DropShuffle,
        Ready,
        Failed,
        ExecutorAdded,
        ExecutorLost,
        TaskStarted,
        TaskEnded,
        SetEnded,
        Run,
        Need,
        Fetch,
        Data,
        End,
        Print,
        Block,
        Report,
    ]
};

#[derive(Debug, PartialEq, Eq)]
pub struct Message {
    pub kind: Kind,
    pub numbers: Vec<i64>,
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

pub fn send(mut link: &UnixStream, kind: Kind, numbers: &[i64], bytes: &[u8]) -> io::Result<()> {
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "more than 2 GiB cannot cross in one piece"));
    }
    let mut head = vec![kind as u8];
    head.extend([numbers.len(), bytes.len()].into_iter().flat_map(|len| (len as u32).to_be_bytes()));
    head.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
    link.write_all(&head)?;
    link.write_all(bytes)
}

/// The messages that arrive, until the link closes.
pub fn messages(link: UnixStream) -> impl Iterator<Item = Message> {
    let mut link = BufReader::new(link);
    std::iter::from_fn(move || receive(&mut link))
}

fn receive(link: &mut impl Read) -> Option<Message> {
    fn take<const N: usize>(link: &mut impl Read) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        link.read_exact(&mut bytes).ok().map(|()| bytes)
    }
    let kind = *KINDS.get(usize::from(take::<1>(link)?[0]))?;
    let (count, len) = (u32::from_be_bytes(take(link)?), u32::from_be_bytes(take(link)?));
    let numbers = (0..count).map(|_| take(link).map(i64::from_be_bytes)).collect::<Option<_>>()?;
    let mut bytes = vec![0; len as usize];
    link.read_exact(&mut bytes).ok()?;
    Some(Message { kind, numbers, bytes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_numbers_the_kinds_as_we_do() {
        let java = include_str!("bridge/Link.java").split_once("enum Kind {").unwrap().1.split_once('}').unwrap().0;
        let names: Vec<_> = java.split(',').map(|name| name.trim().replace('_', "")).collect();
        assert_eq!(names, KINDS.map(|kind| format!("{kind:?}").to_uppercase()));
        assert!(KINDS.iter().enumerate().all(|(number, kind)| *kind as usize == number));
    }

    #[test]
    fn a_message_that_is_cut_short_is_no_message() {
        let (mut near, far) = UnixStream::pair().unwrap();
        send(&near, Kind::Block, &[-1, i64::MAX], b"abc").unwrap();
        near.write_all(&[Kind::Data as u8, 0, 0, 0, 0, 0, 0, 0, 9, 1]).unwrap();
        drop(near);
        let whole = Message { kind: Kind::Block, numbers: vec![-1, i64::MAX], bytes: b"abc".to_vec() };
        assert_eq!(messages(far).collect::<Vec<_>>(), [whole]);
    }
}
