//! Printing that survives a closed pipe, where `println!` would panic.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result};
use serde::Serialize;

/// Tells the user something on standard error.
pub fn note(message: impl Display) {
    // If standard error is gone, there is nowhere left to say so.
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a result to standard output. A reader that has seen enough, like `head`, is no error.
pub fn print(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Writes a result to standard output as one line of JSON.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    print(|out| writeln!(out, "{json}"))
}

/// Not read from the process, whose arguments may be those of an interpreter.
static COMMAND_LINE: OnceLock<String> = OnceLock::new();

pub fn remember_command_line(arguments: &[OsString]) {
    COMMAND_LINE.get_or_init(|| {
        arguments.iter().fold("asvrg".to_owned(), |line, argument| {
            format!("{line} {}", argument.display())
        })
    });
}

/// The command that is running, for a report to say what made it.
pub fn command_line() -> String {
    COMMAND_LINE.get().cloned().unwrap_or_default()
}

/// A number to four significant digits or more, with an exponent only where it is tiny or huge.
pub fn rounded(number: f64) -> String {
    match number.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-3..1e9 => {
            let decimals = (3.0 - size.log10().floor()).max(0.0) as usize;
            format!("{number:.decimals$}")
        }
        _ => format!("{number:.3e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::rounded;

    #[test]
    fn rounding_keeps_four_digits_at_every_size() {
        let shown = [0.0, 0.012_345_6, -1.234_56, 1_234_567.8, 1.234_56e-7].map(rounded);
        assert_eq!(shown, ["0", "0.01235", "-1.235", "1234568", "1.235e-7"]);
    }
}
