//! Finds and reads sources, and writes files so that a failure leaves the old one whole.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use choir_compiler::{MAX_FILE_BYTES, Settings, Source};
use tempfile::TempPath;

use super::artifacts;
use super::config::Configs;

/// The files whose patterns hide sources.
pub(crate) const IGNORE_FILES: [&str; 2] = [".gitignore", ".ignore"];
/// How long a change waits for other programs to close a file.
const RETRY_TIMEOUT: Duration = Duration::from_secs(2);

/// A log is checked a section at a time, so it may be larger than a source. Offsets have 32 bits.
const MAX_LOG_BYTES: usize = 2 << 30;
/// How much of a large file is read to tell whether it is a log.
const HEAD_BYTES: u64 = 1 << 20;

/// A source file's bytes, unless there are too many.
pub(crate) fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size <= MAX_FILE_BYTES as u64 || !is_log(path)? {
        return read_file(file, size, MAX_FILE_BYTES);
    }
    let bytes = read_file(file, size, MAX_LOG_BYTES)?;
    // A raw byte is held as four.
    let held = bytes.len() + 3 * bytes.iter().filter(|byte| !byte.is_ascii()).count();
    if held > MAX_LOG_BYTES { Err(too_large(MAX_LOG_BYTES)) } else { Ok(bytes) }
}

fn too_large(limit: usize) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", limit >> 20))
}

fn read_file(file: File, size: u64, limit: usize) -> io::Result<Vec<u8>> {
    #[cfg(unix)]
    if (2 << 20..=limit as u64).contains(&size) {
        return read_in_parallel(&file, size as usize);
    }
    read_limited(file, size, limit)
}

fn is_log(path: &Path) -> io::Result<bool> {
    let head = read_limited(File::open(path)?.take(HEAD_BYTES), HEAD_BYTES, MAX_FILE_BYTES)?;
    Ok(Source::from_bytes("", head, Settings::default()).is_log())
}

/// Filling fresh pages on one core would be a tenth of the check of a large dump.
#[cfg(unix)]
fn read_in_parallel(file: &File, size: usize) -> io::Result<Vec<u8>> {
    use rayon::prelude::*;
    use std::os::unix::fs::FileExt;

    const STRIDE: usize = 1 << 20;
    let mut bytes = vec![0; size];
    let parts = bytes.par_chunks_mut(STRIDE).enumerate();
    parts.try_for_each(|(n, part)| file.read_exact_at(part, (n * STRIDE) as u64)).map(|()| bytes)
}

pub(crate) fn read_limited(reader: impl Read, size: u64, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if size <= limit as u64 {
        bytes.reserve_exact(size as usize + 1);
        reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit as u64 {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

/// The `*.choir` files under a folder, sorted, without those that [`IGNORE_FILES`] name and without artifacts.
pub(crate) fn sources_in(folder: &Path, configs: &Configs) -> Vec<Result<PathBuf, String>> {
    let is_output = |path: &Path| {
        let config = configs.governing(path.parent().unwrap_or(path));
        let out_dir = config.as_ref().map(|config| &config.out_dir).ok();
        let rooted = config.as_ref().ok().and_then(|config| config.folder.as_ref());
        match (rooted, out_dir) {
            (Some(root), Some(out_dir)) => {
                real_path(path).starts_with(root.join(out_dir)) && root.join(out_dir) != *root
            }
            _ => path
                .components()
                .skip(folder.components().count())
                .any(|part| part.as_os_str() == super::config::OUT_DIR),
        }
    };
    let walk = ignore::WalkBuilder::new(folder).require_git(false).sort_by_file_name(Ord::cmp).build();
    let found = walk.filter_map(|entry| match entry {
        Ok(entry)
            if entry.path().extension().is_some_and(|extension| extension == "choir") && !entry.path().is_dir() =>
        {
            (!is_output(entry.path()) && !artifacts::is_host_code(entry.path())).then(|| Ok(entry.into_path()))
        }
        Ok(_) => None,
        Err(error) => Some(Err(format!("cannot read {error}"))),
    });
    found.collect()
}

/// An absolute path through no linked folder. The file itself need not exist, and may be a link.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = absolute.parent().and_then(|folder| dunce::canonicalize(folder).ok()).zip(absolute.file_name());
    resolved.map_or(absolute.clone(), |(folder, name)| folder.join(name))
}

/// Replaces a file in one step, keeping its owner, its permissions, and a symbolic link to it. A file that already
/// has these contents is left untouched. Returns whether it was written.
pub(crate) fn write(path: &Path, contents: &[u8]) -> io::Result<bool> {
    // Such as `NUL`, which has no metadata.
    if cfg!(windows) && std::path::absolute(path)?.as_os_str().as_encoded_bytes().starts_with(br"\\.\") {
        return File::options().write(true).open(path)?.write_all(contents).map(|()| true);
    }
    match fs::metadata(path) {
        // A pipe or a device, such as /dev/stdout, cannot be replaced.
        Ok(existing) if !existing.is_file() => fs::write(path, contents).map(|()| true),
        Ok(_) => replace(&dunce::canonicalize(path)?, contents),
        Err(_) => match fs::read_link(path) {
            Ok(target) => replace(&path.parent().unwrap_or(path).join(target), contents),
            Err(_) => replace(path, contents),
        },
    }
}

/// The same, but a symbolic link at `path` is replaced and not followed.
fn replace(path: &Path, contents: &[u8]) -> io::Result<bool> {
    staged(path, contents)?.map_or(Ok(false), |new| put_in_place(new, path).map(|()| true))
}

/// Lets a [`staged`] copy take its place.
pub(super) fn put_in_place(mut new: TempPath, path: &Path) -> io::Result<()> {
    // Unlike `persist`, this replaces a file on Windows under readers that allow it.
    with_retries(|| fs::rename(&new, path))?;
    new.disable_cleanup(true);
    Ok(())
}

/// Windows will not replace, move or remove a file that is open, as a new one often is in a virus scanner.
pub(super) fn with_retries(change: impl Fn() -> io::Result<()>) -> io::Result<()> {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    let start = Instant::now();
    loop {
        match change() {
            Err(error) if cfg!(windows) && matches!(error.raw_os_error(), Some(ACCESS_DENIED | SHARING_VIOLATION)) => {
                if start.elapsed() > RETRY_TIMEOUT {
                    return Err(io::Error::new(error.kind(), format!("{error}; another program may have it open")));
                }
                std::thread::sleep(RETRY_TIMEOUT / 100);
            }
            done => return done,
        }
    }
}

/// A whole copy beside `path`, which can take its place without more room on the disk, and goes if it is dropped.
/// `None` if the file has these contents already.
pub(super) fn staged(path: &Path, contents: &[u8]) -> io::Result<Option<TempPath>> {
    let existing = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_file);
    if existing.as_ref().is_some_and(|old| old.len() == contents.len() as u64) && fs::read(path)? == contents {
        return Ok(None);
    }
    if existing.as_ref().is_some_and(|old| old.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened by hand, so that a new file gets the usual permissions and not those of a private one.
    let mut temporary = tempfile::Builder::new().prefix(".choir-").make_in(folder, |path| File::create_new(path))?;
    temporary.as_file_mut().write_all(contents)?;
    if let Some(old) = existing {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, so for others the group may be all that can be kept.
            let keep = |owner| fchown(temporary.as_file(), owner, Some(old.gid()));
            _ = keep(Some(old.uid())).or_else(|_| keep(None));
        }
        temporary.as_file().set_permissions(old.permissions())?;
        temporary.as_file().sync_data()?;
    }
    Ok(Some(temporary.into_temp_path()))
}
