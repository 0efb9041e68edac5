//! Text without the differences that mean nothing.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

/// A column name without the differences that people overlook.
pub(crate) fn normalised(name: &str) -> String {
    name.nfc()
        .filter(|character| !character.is_whitespace())
        .collect::<String>()
        .to_lowercase()
}

/// A category or label without the differences that come from the program that saved it: pandas
/// writes the id 7 as `7.0` once its column has a gap, and Excel turns `True` into `TRUE`.
pub(crate) fn canonical(value: &str) -> Cow<'_, str> {
    let is_whole = |text: &str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    match value {
        "True" | "TRUE" => "true".into(),
        "False" | "FALSE" => "false".into(),
        // Line breaks change with the file's line ends, and macOS writes é as two characters.
        _ if value.contains('\r') || !(value.is_ascii() || is_nfc(value)) => value
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .nfc()
            .collect::<String>()
            .into(),
        _ => value
            .strip_suffix(".0")
            .filter(|whole| is_whole(whole))
            .unwrap_or(value)
            .into(),
    }
}
