//! Object files and spilled blocks, both as they come and with a checksum that fits.
#![no_main]

use std::sync::LazyLock;

use ferro_shell::io::{self, Format, IoError, ReadOptions};
use ferro_shell::storage::{StorageError, unpack};
use ferro_shell::value::{Arena, Packed, Value, wire};
use tempfile::NamedTempFile;

const HEAD: &[u8] = b"\x89FERRO\r\n\x01\0\0\0";

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::with_prefix("objects").unwrap());

/// Whatever was read must be fit for any use.
fn exercise<E>(records: &[Value]) -> Result<(), E> {
    for record in records {
        let mut packed = Packed::new();
        packed.push(*record).unwrap();
        let arena = Arena::new();
        let again = packed.reader().next(&arena).unwrap();
        assert_eq!(format!("{again:?}"), format!("{record:?}"));
        assert_eq!((again.key_hash(), again.spark_hash()), (record.key_hash(), record.spark_hash()));
        drop((record.compare(again), record.to_dynamic(), record.write_json(&mut Vec::new())));
    }
    Ok(())
}

fn read_object_file(bytes: &[u8]) -> Result<(), IoError> {
    std::fs::write(FILE.path(), bytes).unwrap();
    let options = ReadOptions::parse("objectFile", Format::Objects, Value::UNIT)?;
    let splits = io::plan(FILE.path().to_str().unwrap(), &options, 2)?;
    splits.iter().try_for_each(|split| io::read(split, &mut exercise).map(drop))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A spilled block is a `Packed` and nothing else.
    let block = wire::from_bytes::<Packed>(bytes);
    if let Ok(block) = &block {
        unpack::<StorageError>(block, false, &mut Arena::new(), &mut exercise).unwrap();
        drop(unpack::<StorageError>(block, true, &mut Arena::new(), &mut |_| Ok(())));
    }
    drop(read_object_file(bytes));
    let frame = [bytes.len() as u32, crc32fast::hash(bytes)].map(u32::to_le_bytes).concat();
    let framed = read_object_file(&[HEAD, &frame, bytes, &[0; 8]].concat());
    assert_eq!(framed.is_ok(), block.is_ok());
});
