//! The file that `SEALJET_STATS` names.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Who named the file, and where.
#[derive(Clone)]
pub struct Origin {
    directory: PathBuf,
    process: u32,
}

impl Origin {
    pub fn here() -> Self {
        Self { directory: std::env::current_dir().unwrap_or_default(), process: std::process::id() }
    }

    /// The file that `process` writes, or `None` for a forked child whose file would be its parent's.
    pub fn file(&self, pattern: &Path, process: u32) -> Option<PathBuf> {
        let pattern = pattern.to_string_lossy();
        (process == self.process || pattern.contains("%p"))
            .then(|| self.directory.join(pattern.replace("%p", &process.to_string())))
    }
}

/// Replaces the file in one step, so that a reader or another writer never meets a part of `text`.
pub fn write_atomically(file: &Path, text: &str) -> std::io::Result<()> {
    // A link stays a link, and a pipe a pipe.
    if file.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return std::fs::write(file, text);
    }
    let file = file.canonicalize().unwrap_or_else(|_| file.into());
    // The usual permissions of a new file, which the process's mask then narrows.
    let mut draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    Ok(draft.persist(&file).map(drop)?)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn a_child_writes_only_a_file_of_its_own() {
        let origin = Origin { directory: "/start/%p".into(), process: 7 };
        let file = |pattern: &str, process| origin.file(pattern.as_ref(), process);
        assert_eq!(file("a.json", 7), Some("/start/%p/a.json".into()));
        assert_eq!(file("a.json", 8), None);
        assert_eq!(file("/%p/a-%p.json", 8), Some("/8/a-8.json".into()));
    }

    #[test]
    fn a_reader_keeps_the_whole_of_the_old_text() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("report.json");
        write_atomically(&file, "the first").unwrap();
        let (mut reader, mut old) = (std::fs::File::open(&file).unwrap(), String::new());
        write_atomically(&file, "next").unwrap();
        reader.read_to_string(&mut old).unwrap();
        assert_eq!([old, std::fs::read_to_string(&file).unwrap()], ["the first", "next"]);
    }
}
