//! A controller's calls on disk, in order, until the service has them.
//!
//! The journal is numbered files of JSON lines. Each file begins with the controller's position, so a restart
//! reads only the last, and one that has been sent is deleted. `sent` holds the place of the first line not yet sent.
//! It may fall behind in a crash, which does no harm, since a repeated call counts once.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::messages::{Answer, Report, Start};
use super::tracker::Position;

/// A new file is begun past this size, which bounds what a restart replays.
const FILE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    /// Where the controller stood, if it was in an episode.
    At(Option<Position>),
    Start(Start),
    Report {
        episode: String,
        step: u32,
        report: Report,
    },
    Answer {
        episode: String,
        step: u32,
        answer: Answer,
    },
}

/// A file's number, and a byte in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offset(u64, u64);

fn path(folder: &Path, number: u64) -> PathBuf {
    folder.join(format!("steps-{number}.jsonl"))
}

/// The files' numbers, in order.
fn numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        let number = name.to_str().and_then(|name| name.strip_prefix("steps-")?.strip_suffix(".jsonl"));
        numbers.extend(number.and_then(|number| number.parse::<u64>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// Appends lines to the journal.
pub struct Writer {
    folder: PathBuf,
    file: File,
    pub end: Offset,
}

impl Writer {
    /// Also returns the lines of the last file. A last line that a crash cut off is dropped: it was never sent.
    pub fn open(folder: &Path) -> io::Result<(Self, Vec<Line>)> {
        let mut numbers = numbers(folder)?;
        loop {
            let number = numbers.pop().unwrap_or(0);
            let mut file = File::options().create(true).read(true).append(true).open(path(folder, number))?;
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut file, &mut bytes)?;
            bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
            if bytes.is_empty() && !numbers.is_empty() {
                fs::remove_file(path(folder, number))?;
                continue;
            }
            let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            let writer = Self { folder: folder.into(), file, end: Offset(number, bytes.len() as u64) };
            writer.cut_back()?;
            return Ok((writer, lines.collect()));
        }
    }

    /// Appends a line, and leaves the file as it was if that fails. `position` gives the controller's position before
    /// the line, with which a new file begins.
    pub fn append(&mut self, line: &Line, position: impl FnOnce() -> Option<Position>) -> io::Result<()> {
        if self.end.1 > FILE_BYTES {
            self.file = File::options().create(true).append(true).open(path(&self.folder, self.end.0 + 1))?;
            self.end = Offset(self.end.0 + 1, 0);
        }
        let mut bytes = Vec::new();
        for line in (self.end.1 == 0).then(|| Line::At(position())).iter().chain([line]) {
            serde_json::to_writer(&mut bytes, line)?;
            bytes.push(b'\n');
        }
        self.file.write_all(&bytes).inspect_err(|_| drop(self.cut_back()))?;
        self.end.1 += bytes.len() as u64;
        Ok(())
    }

    /// Drops whatever follows the last whole line. Windows cannot do so through a file that is open for appending.
    fn cut_back(&self) -> io::Result<()> {
        File::options().write(true).open(path(&self.folder, self.end.0))?.set_len(self.end.1)
    }
}

/// Syncs the lines between two offsets to the disk.
pub fn sync(folder: &Path, from: Offset, to: Offset) -> io::Result<()> {
    for number in from.0..=to.0 {
        match File::options().append(true).open(path(folder, number)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            file => file?.sync_data()?,
        }
    }
    if cfg!(unix) && (from.0 != to.0 || from.1 == 0) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Reads the journal in order for sending, and remembers on disk how far it has come.
pub struct Reader {
    folder: PathBuf,
    sent: File,
    pub next: Offset,
}

impl Reader {
    pub fn open(folder: &Path, end: Offset) -> io::Result<Self> {
        let mut sent = File::options().create(true).read(true).write(true).truncate(false).open(folder.join("sent"))?;
        let text = io::read_to_string(&mut sent).unwrap_or_default();
        let noted =
            text.trim().split_once(' ').and_then(|(file, byte)| Some(Offset(file.parse().ok()?, byte.parse().ok()?)));
        let first = Offset(numbers(folder)?.first().copied().unwrap_or(end.0), 0);
        let next = noted.filter(|noted| (first..=end).contains(noted)).unwrap_or(first);
        Ok(Self { folder: folder.into(), sent, next })
    }

    /// The next line, which is empty at a file's end, and the place after it. The journal must go on past `next`.
    pub fn peek(&self) -> io::Result<(Vec<u8>, Offset)> {
        let (mut line, Offset(number, byte)) = (Vec::new(), self.next);
        let mut file = File::open(path(&self.folder, number))?;
        file.seek(SeekFrom::Start(byte))?;
        let length = BufReader::new(file).read_until(b'\n', &mut line)? as u64;
        Ok((line, if length == 0 { Offset(number + 1, 0) } else { Offset(number, byte + length) }))
    }

    /// Records that all lines before `to` have been sent, and deletes the files that are finished.
    pub fn advance(&mut self, to: Offset) -> io::Result<()> {
        let from = std::mem::replace(&mut self.next, to);
        self.sent.rewind()?;
        self.sent.write_all(format!("{:020} {:020}\n", to.0, to.1).as_bytes())?;
        (from.0..to.0).try_for_each(|number| fs::remove_file(path(&self.folder, number)))
    }

    /// Keeps a line that the service will never take, with the reason.
    pub fn set_aside(&self, line: &[u8], cause: &str) -> io::Result<()> {
        let line = serde_json::from_slice(line).unwrap_or_else(|_| serde_json::json!(String::from_utf8_lossy(line)));
        let mut file = File::options().create(true).append(true).open(self.folder.join("refused.jsonl"))?;
        file.write_all(format!("{}\n", serde_json::json!({"cause": cause, "call": line})).as_bytes())?;
        file.sync_data()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(step: u32) -> Line {
        Line::Report { episode: "e".repeat(100), step, report: Report::default() }
    }

    /// Reads up to `most` reports, as if they were sent.
    fn steps(folder: &Path, end: Offset, most: usize) -> Vec<u32> {
        let (mut reader, mut steps) = (Reader::open(folder, end).unwrap(), Vec::new());
        while reader.next < end && steps.len() < most {
            let (line, after) = reader.peek().unwrap();
            if let Ok(Line::Report { step, .. }) = serde_json::from_slice(&line) {
                steps.push(step);
            }
            reader.advance(after).unwrap();
        }
        steps
    }

    #[test]
    fn lines_come_back_once_and_in_order_across_files_restarts_and_a_torn_write() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, mut writer) = (folder.path(), Writer::open(folder.path()).unwrap().0);
        (0..5_000).for_each(|step| writer.append(&report(step), || None).unwrap());
        assert!(numbers(folder).unwrap().len() > 2);
        assert!(steps(folder, writer.end, 3_000).into_iter().eq(0..3_000));
        writer.file.write_all(br#"{"report": {"epis"#).unwrap();
        fs::write(path(folder, writer.end.0 + 1), "{").unwrap();

        let (mut writer, lines) = Writer::open(folder).unwrap();
        assert!(matches!(lines[..], [Line::At(None), .., Line::Report { step: 4_999, .. }]));
        writer.append(&report(5_000), || None).unwrap();
        assert!(steps(folder, writer.end, usize::MAX).into_iter().eq(3_000..=5_000));
        assert_eq!(numbers(folder).unwrap().len(), 1);
    }
}
