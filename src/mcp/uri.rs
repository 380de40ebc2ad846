//! URI templates of the simplest kind: whole path segments in braces.

use arcane_common::{Json, Object};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// The variables of a template, in order.
pub fn variables(template: &str) -> impl Iterator<Item = &str> {
    template.split('/').filter_map(variable)
}

/// The values for which `template` gives `uri`.
pub fn extract(template: &str, uri: &str) -> Option<Object> {
    let mut values = Object::new();
    let mut segments = uri.split('/');
    for expected in template.split('/') {
        let segment = segments.next()?;
        match variable(expected) {
            Some(_) if segment.is_empty() || segment.contains(['?', '#']) => return None,
            Some(name) => drop(values.insert(
                name.to_owned(),
                percent_decode_str(segment).decode_utf8().ok()?.into(),
            )),
            None if segment == expected => {}
            None => return None,
        }
    }
    segments.next().is_none().then_some(values)
}

pub fn expand(template: &str, values: &Object) -> String {
    let fill = |segment: &str| {
        variable(segment).map_or(segment.to_owned(), |name| {
            utf8_percent_encode(values.text(name), ESCAPED).to_string()
        })
    };
    template.split('/').map(fill).collect::<Vec<_>>().join("/")
}

fn variable(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

#[cfg(test)]
mod tests {
    use arcane_harness::{fuzz, text_of};

    use super::*;

    const TEMPLATE: &str = "arcane://environment/{host}/container/{name}";

    #[test]
    fn a_uri_with_more_less_or_other_segments_does_not_match() {
        for uri in [
            "0/container",
            "0/container/",
            "0/container/a/b",
            "0/project/a",
            "0/container/a?b",
            "0/container/%ff",
        ] {
            assert_eq!(
                extract(TEMPLATE, &format!("arcane://environment/{uri}")),
                None,
                "{uri}"
            );
        }
    }

    #[test]
    fn any_values_survive_the_round_trip_and_no_text_panics() {
        const PIECES: [&str; 12] = [
            "/",
            "%",
            "2F",
            "?",
            "#",
            "{",
            "}",
            "..",
            " ",
            "é",
            "a",
            "container",
        ];
        let text = || text_of(&PIECES, 1..8);
        fuzz(5_000, (text(), text(), text()), |(host, name, path)| {
            let values = Object::from_iter([
                ("host".to_owned(), host.into()),
                ("name".to_owned(), name.into()),
            ]);
            assert_eq!(extract(TEMPLATE, &expand(TEMPLATE, &values)), Some(values));
            extract(TEMPLATE, &format!("arcane://environment/{path}"));
        });
    }
}
