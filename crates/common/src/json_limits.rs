//! Bounds on JSON text, checked before it is parsed: a parsed value takes up to 100 times the room of its text.

use memchr::memchr_iter;

#[derive(Debug, Clone, Copy)]
pub struct JsonLimits {
    pub values: usize,
    pub depth: usize,
}

impl JsonLimits {
    /// The limit that the text is over, in words.
    pub fn exceeded_by(self, text: &[u8]) -> Option<String> {
        if !self.may_be_exceeded_by(text) {
            return None;
        }
        let (mut values, mut depth, mut is_quoted) = (0, 0_usize, false);
        let mut bytes = text.iter();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => _ = bytes.next(),
                b'"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                b',' => values += 1,
                b'[' | b'{' => (values, depth) = (values + 1, depth + 1),
                b']' | b'}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > self.depth {
                return Some(format!("{} levels of nesting", self.depth));
            }
        }
        (values > self.values).then(|| format!("{} values", self.values))
    }

    /// Counting all punctuation, that in strings too, is many times quicker than telling the two apart.
    fn may_be_exceeded_by(self, text: &[u8]) -> bool {
        if text.len() <= self.values.min(self.depth) {
            return false;
        }
        let count = |mark: u8| memchr_iter(mark, text).count();
        let openers = count(b'[') + count(b'{');
        openers > self.depth || openers + count(b',') > self.values
    }
}

#[cfg(test)]
mod tests {
    use super::JsonLimits;

    #[test]
    fn punctuation_inside_strings_is_neither_a_value_nor_a_level() {
        let text = br#"["a,[{\",,", "\\", [3]]"#;
        let exceeded = |values, depth| JsonLimits { values, depth }.exceeded_by(text);
        assert_eq!(exceeded(4, 2), None);
        assert_eq!(exceeded(3, 2).unwrap(), "3 values");
        assert_eq!(exceeded(4, 1).unwrap(), "1 levels of nesting");
    }
}
