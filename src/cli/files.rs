//! Reading and writing the files that commands name.

use std::fs::File;
use std::io;
use std::path::Path;

use super::{Context, Outcome};
use crate::format;
use crate::format::prior::PriorSpec;
use crate::learn::Prior;
use crate::pomdp::Model;

/// A file's text. Bytes that are not text become U+FFFD, which a comment may hold and a name may not.
pub fn read_text(path: &Path) -> Outcome<String> {
    Ok(format::text::decode(&std::fs::read(path).about(path.display())?).0.into_owned())
}

/// A model in any format that [`format::read_model`] knows.
pub fn read_model(path: &Path) -> Outcome<Model> {
    read_model_file(path).map(|file| file.model)
}

pub fn read_model_file(path: &Path) -> Outcome<format::ModelFile> {
    format::read_model_file(&read_text(path)?).about(path.display())
}

/// A prior in JSON, for this model.
pub fn read_prior(path: &Path, model: &Model) -> Outcome<Prior> {
    format::json::read_file(&read_text(path)?, |spec: PriorSpec| spec.resolve(model)).about(path.display())
}

/// Creates or replaces a file with what `write` puts in it.
pub fn write(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Outcome {
    File::create(path).and_then(|mut file| write(&mut file)).about(path.display())
}

/// Fails now if a file could not be written after a long run. It leaves the path as it found it.
pub fn check_writable(path: &Path) -> Outcome {
    let tried = match File::create_new(path) {
        Ok(_) => std::fs::remove_file(path),
        // Opening a pipe or a device may be noticed at its other end.
        Err(_) if path.exists() && !path.is_file() && !path.is_dir() => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::options().append(true).open(path).map(drop),
        Err(error) => Err(error),
    };
    tried.about(path.display())
}
