//! A schema in a few lines, for `train`, `convert` and `inspect`.

use asvrg_io::{Input, Role, Schema, Target, Task, counted, listed};

use crate::console;

/// Says what the data was taken for.
pub fn announce(Schema { input, target }: &Schema, rows: usize, is_weighted: bool) {
    let (rows, weighted) = (
        counted(rows, "row"),
        if is_weighted { ", weighted" } else { "" },
    );
    let mut lines = vec![("data", format!("{rows}, {}{weighted}", features(input)))];
    lines.extend(columns(input));
    lines.push(("task", format!("{} (--task overrides)", task(target))));
    for (heading, line) in lines {
        console::note(format_args!("{heading:<12}{line}"));
    }
}

/// The columns by kind, each line with its heading.
pub fn columns(input: &Input) -> Vec<(&'static str, String)> {
    let headings = [
        ("number", "numbers"),
        ("category", "categories"),
        ("date", "dates"),
        ("target", "target"),
        ("weight", "weight"),
        ("ignored", "left out"),
    ];
    let line = |(role, heading)| {
        let columns = || {
            input
                .columns
                .iter()
                .filter(|column| column.role.name() == role)
        };
        let mut line = listed(&columns().map(|column| &column.name).collect::<Vec<_>>());
        if matches!(columns().next()?.role, Role::Category { .. }) {
            let values = columns().map(|column| column.role.width()).sum();
            line += &format!(" ({})", counted(values, "value"));
        }
        Some((heading, line))
    };
    headings.into_iter().filter_map(line).collect()
}

pub fn features(input: &Input) -> String {
    let mut line = counted(input.features, "feature");
    if input.sparse {
        line += ", sparse";
    }
    if let Some(base) = input.index_base {
        line += &format!(", indices from {base}");
    }
    line
}

pub fn task(target: &Target) -> String {
    let outputs = match target.task {
        Task::Classification => format!("into {}", listed(&target.classes)),
        _ => format!("with {}", counted(target.names.len(), "output")),
    };
    format!("{} {outputs}", target.task.name())
}
