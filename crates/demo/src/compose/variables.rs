//! `.env` files and `${VARIABLE}` substitution, by the rules of Docker Compose.

use std::collections::BTreeMap;

pub type Variables = BTreeMap<String, String>;

pub fn parse_dotenv(source: &str) -> Result<Variables, String> {
    let source = source.trim_start_matches('\u{feff}');
    let mut variables = Variables::new();
    let mut rest = source.trim_start();
    while !rest.is_empty() {
        let read = read_statement(rest, &mut variables);
        let line = || source[..source.len() - rest.len()].matches('\n').count() + 1;
        rest = read
            .map_err(|cause| format!("line {}: {cause}", line()))?
            .trim_start();
    }
    Ok(variables)
}

pub fn interpolate(template: &str, variables: &Variables) -> Result<String, String> {
    let mut output = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        output.push_str(before);
        let (value, length) = if after.starts_with('{') {
            let end = closing_brace(after)
                .ok_or_else(|| format!("invalid interpolation format: {template:?}"))?;
            (substitute(&after[1..end], variables)?, end + 1)
        } else {
            match leading_name(after) {
                "" => ("$".to_owned(), usize::from(after.starts_with('$'))),
                name => (substitute(name, variables)?, name.len()),
            }
        };
        output.push_str(&value);
        rest = &after[length..];
    }
    Ok(output + rest)
}

/// As `NAME=value`.
pub fn assignments(variables: &Variables) -> Vec<String> {
    variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect()
}

/// Reads one comment or assignment, and returns what follows it.
fn read_statement<'a>(source: &'a str, variables: &mut Variables) -> Result<&'a str, String> {
    let (line, next_lines) = source.split_once('\n').unwrap_or((source, ""));
    if line.starts_with('#') {
        return Ok(next_lines);
    }
    let separator = line.find(['=', ':']);
    let key = line[..separator.unwrap_or(line.len())]
        .trim_start_matches("export ")
        .trim();
    if let Some(odd) = key
        .chars()
        .find(|&c| !c.is_alphanumeric() && !"_.-[]".contains(c))
    {
        return Err(format!(
            "unexpected character \"{odd}\" in variable name {line:?}"
        ));
    }
    let Some(separator) = separator else {
        return Ok(next_lines);
    };
    let value = source[separator + 1..].trim_start_matches([' ', '\t']);
    let (value, rest) = match value.chars().next() {
        Some('\'') => unquote(value, '\'')?,
        Some('"') => unquote(value, '"')
            .and_then(|(text, rest)| Ok((interpolate(&text, variables)?, rest)))?,
        _ => {
            let value = line[separator + 1..].trim_start();
            (
                interpolate(
                    value.split(" #").next().unwrap_or(value).trim_end(),
                    variables,
                )?,
                next_lines,
            )
        }
    };
    variables.insert(key.to_owned(), value);
    Ok(rest)
}

/// Splits a text that starts with `quote` into the quoted value and the rest.
fn unquote(source: &str, quote: char) -> Result<(String, &str), String> {
    let mut value = String::new();
    let mut chars = source[1..].chars();
    while let Some(c) = chars.next() {
        if c == quote {
            return Ok((value, chars.as_str()));
        }
        match (c == '\\').then(|| chars.next()).flatten() {
            None => value.push(c),
            Some(escaped) if escaped == quote => value.push(quote),
            Some('n') if quote == '"' => value.push('\n'),
            Some('r') if quote == '"' => value.push('\r'),
            Some('t') if quote == '"' => value.push('\t'),
            Some('\\') if quote == '"' => value.push('\\'),
            Some('$') if quote == '"' => value.push_str("$$"),
            Some(other) => value.extend(['\\', other]),
        }
    }
    Err(format!(
        "unterminated quoted value {}",
        source.lines().next().unwrap_or(source)
    ))
}

/// The value of what stands between `${` and `}`.
fn substitute(expression: &str, variables: &Variables) -> Result<String, String> {
    let name = leading_name(expression);
    let modifier = &expression[name.len()..];
    let value = variables
        .get(name)
        .filter(|value| !(value.is_empty() && modifier.starts_with(':')));
    match (modifier.trim_start_matches(':').split_at_checked(1), value) {
        (None | Some(("-" | "?", _)), Some(value)) => Ok(value.clone()),
        (None | Some(("+", _)), None) if !name.is_empty() => Ok(String::new()),
        (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => interpolate(other, variables),
        (Some(("?", message)), None) => Err(format!(
            "required variable {name} is missing a value: {message}"
        )),
        _ => Err(format!(
            "invalid interpolation format: \"${{{expression}}}\""
        )),
    }
}

fn leading_name(text: &str) -> &str {
    let name = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .next()
        .unwrap_or_default();
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        ""
    } else {
        name
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.find(|c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_as_compose_reads_them() {
        for (line, expected) in [
            ("V=plain # note\r", "plain"),
            ("export V = a#b", "a#b"),
            ("V='$A \\n \\' #'", "$A \\n ' #"),
            (r#"V="\$A $$A ${A}\n\"\\" # note"#, "$A $A 1\n\"\\"),
            ("V=\"two\nlines\"", "two\nlines"),
            ("V=${B:-${A}}${A:+x}$5", "1x$5"),
        ] {
            assert_eq!(
                parse_dotenv(&format!("A=1\n{line}\n")).unwrap()["V"],
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn a_broken_line_is_named() {
        assert_eq!(
            parse_dotenv("A=1\nB=\"open\n").unwrap_err(),
            "line 2: unterminated quoted value \"open"
        );
    }
}
