//! Object files and blocks of records, both as they come and with a checksum that fits, and damaged spill files.
#![no_main]

use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use ferro_shell::io::{self, Format, IoError, ReadOptions};
use ferro_shell::storage::{Budget, Keep, StorageError, Store, unpack};
use ferro_shell::value::{Arena, Packed, Value, wire};
use tempfile::{NamedTempFile, TempDir};

const HEAD: &[u8] = b"\x89FERRO\r\n\x01\0\0\0";

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::with_prefix("objects").unwrap());
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::with_prefix("spills").unwrap());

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

/// A spilled block comes back as it was or, once `damage` is written over some of it, as an error.
fn spill(records: &Packed, damage: &[u8]) {
    let store = Store::new(Budget::new(Some(1 << 30), 1), Some(FOLDER.path().to_owned())).unwrap();
    let (block, wanted) =
        (store.memory().keep(records.clone(), Keep::OnDisk).unwrap(), wire::to_bytes(records).unwrap());
    assert_eq!(wire::to_bytes(&*block.load().unwrap()).unwrap(), wanted);
    // The file has no name, so it is reached through this process's own descriptor.
    let mut descriptors = std::fs::read_dir("/proc/self/fd").unwrap().map(|entry| entry.unwrap().path());
    let path = descriptors.find(|path| path.read_link().is_ok_and(|target| target.starts_with(FOLDER.path())));
    let (file, (at, damage)) =
        (std::fs::File::options().write(true).open(path.unwrap()).unwrap(), damage.split_last().unwrap());
    file.write_all_at(&damage[..damage.len().min(usize::from(at % 8))], u64::from(at / 8)).unwrap();
    assert!(block.load().ok().is_none_or(|found| wire::to_bytes(&*found).unwrap() == wanted));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A block from another executor is a `Packed` and nothing else.
    let block = wire::from_bytes::<Packed>(bytes);
    if let Ok(block) = &block {
        unpack::<StorageError>(block, false, &mut Arena::new(), &mut exercise).unwrap();
        drop(unpack::<StorageError>(block, true, &mut Arena::new(), &mut |_| Ok(())));
        spill(block, bytes);
    }
    drop(read_object_file(bytes));
    let frame = [bytes.len() as u32, crc32fast::hash(bytes)].map(u32::to_le_bytes).concat();
    let framed = read_object_file(&[HEAD, &frame, bytes, &[0; 8]].concat());
    assert_eq!(framed.is_ok(), block.is_ok());
});
