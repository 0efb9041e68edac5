//! Output files that are either complete or untouched.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::source::is_standard_input;

/// The temporary files that are being filled.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every half-written output, for a process that is about to exit on a signal.
pub fn discard_unfinished() {
    for path in unfinished().drain(..) {
        let _ = fs::remove_file(path);
    }
}

/// A place to write to, checked before the work that will fill it.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    mode: Mode,
}

#[derive(Debug)]
enum Mode {
    /// Renames a finished file over this one, which is the path with its links followed.
    Replace(PathBuf),
    /// Renames a finished file to the first free one of `name.ext`, `name-2.ext`, ….
    Number,
    /// Writes straight to a device or a pipe, which a rename would destroy.
    Stream,
}

impl Output {
    /// An output that replaces any file at `path`.
    ///
    /// # Errors
    /// If `path` cannot be written, or is one of `inputs`.
    pub fn replacing(path: &Path, inputs: &[&Path]) -> Result<Self> {
        let check = || match fs::metadata(path) {
            Ok(found) if found.is_dir() => Err(io::Error::other("it is a directory; name a file")),
            Ok(found) if !found.is_file() => Ok(Mode::Stream),
            Ok(_) => {
                let file = path.canonicalize()?;
                // Standard input may have been redirected from the file.
                let located = |input| {
                    if is_standard_input(input) {
                        Path::new("/dev/stdin")
                    } else {
                        input
                    }
                    .canonicalize()
                };
                if inputs
                    .iter()
                    .any(|&input| located(input).is_ok_and(|input| input == file))
                {
                    return Err(io::Error::other("it is also an input; choose another name"));
                }
                // A rename would go through even if the file were read-only.
                OpenOptions::new().append(true).open(&file)?;
                temporary_beside(&file).map(|_| Mode::Replace(file))
            }
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            Err(_) if path.to_string_lossy().ends_with(std::path::is_separator) => {
                Err(io::Error::other("it names a directory; name a file"))
            }
            Err(_) => {
                let beside = temporary_beside(path)?.path().canonicalize()?;
                Ok(Mode::Replace(
                    beside.with_file_name(path.file_name().unwrap_or_default()),
                ))
            }
        };
        let mode = check().map_err(|cause| Error::write(path, cause))?;
        Ok(Self {
            path: path.into(),
            mode,
        })
    }

    /// An output that keeps any file at `path`, and numbers the new one instead.
    ///
    /// # Errors
    /// If the directory cannot be written.
    pub fn numbered(path: &Path) -> Result<Self> {
        temporary_beside(path).map_err(|cause| Error::write(path, cause))?;
        Ok(Self {
            path: path.into(),
            mode: Mode::Number,
        })
    }

    /// An output beside this one, named `name-suffix.ext`, that replaces no file. Beside a device
    /// or a pipe there is no place, so it goes to the working directory.
    #[must_use]
    pub fn sibling(&self, suffix: &str) -> Self {
        let path = match self.mode {
            Mode::Stream => Path::new(self.path.file_name().unwrap_or_default()),
            _ => &self.path,
        };
        Self {
            path: with_suffix(path, suffix),
            mode: Mode::Number,
        }
    }

    /// Whether both would replace the same file.
    pub fn collides_with(&self, other: &Self) -> bool {
        matches!((&self.mode, &other.mode), (Mode::Replace(a), Mode::Replace(b)) if a == b)
    }

    /// Writes what `fill` produces, and returns the path that it went to.
    ///
    /// # Errors
    /// If `fill` or the system fails. An earlier file is then as it was.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<PathBuf> {
        self.try_write(fill).map_err(|cause| self.blame(cause))
    }

    /// Names this output in a failure, unless that carries an error which names its own file.
    pub(crate) fn blame(&self, cause: io::Error) -> Error {
        (cause.downcast()).unwrap_or_else(|cause| Error::write(&self.path, cause))
    }

    /// A file without a name, on the disk that has room for the output.
    pub(crate) fn scratch_file(&self) -> io::Result<File> {
        match &self.mode {
            Mode::Replace(file) => tempfile::tempfile_in(file.with_file_name(".")),
            Mode::Number => tempfile::tempfile_in(self.path.with_file_name(".")),
            Mode::Stream => tempfile::tempfile(),
        }
    }

    fn try_write(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            fill(&mut writer)?;
            writer.flush()
        };
        let destination = match &self.mode {
            Mode::Stream => return fill(&File::create(&self.path)?).map(|()| self.path.clone()),
            Mode::Replace(file) => file,
            Mode::Number => &self.path,
        };
        let temporary = temporary_beside(destination)?;
        unfinished().push(temporary.path().into());
        let filled = fill(temporary.as_file());
        unfinished().retain(|path| path != temporary.path());
        filled?;
        // Otherwise a power cut could keep the rename and lose the contents.
        temporary.as_file().sync_all()?;
        if let Mode::Number = self.mode {
            return persist_under_free_name(temporary, destination);
        }
        if let Ok(earlier) = fs::metadata(destination) {
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        temporary.persist(destination)?;
        Ok(self.path.clone())
    }
}

/// A rename is atomic only within one file system, hence the same directory.
fn temporary_beside(path: &Path) -> io::Result<NamedTempFile> {
    let directory = path
        .parent()
        .ok_or_else(|| io::Error::other("it is not a file name"))?;
    // Opened here because `tempfile` would make it private to its owner, whatever the umask.
    tempfile::Builder::new()
        .prefix(".asvrg-")
        .make_in(directory, |path| File::create_new(path))
}

/// Lets the rename itself find a name taken, so that two runs at once cannot choose the same.
fn persist_under_free_name(mut temporary: NamedTempFile, path: &Path) -> io::Result<PathBuf> {
    let mut candidate = path.to_owned();
    let mut number = 1;
    loop {
        match temporary.persist_noclobber(&candidate) {
            Ok(_) => return Ok(candidate),
            Err(failed) if failed.error.kind() == io::ErrorKind::AlreadyExists => {
                temporary = failed.file
            }
            Err(failed) => return Err(failed.error),
        }
        number += 1;
        candidate = with_suffix(path, &number.to_string());
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{suffix}"));
    if let Some(extension) = path.extension() {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}
