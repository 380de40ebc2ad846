//! Why a file cannot be read or changed. No message quotes the file or a value.

/// Text that does not parse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    /// Counted from 1.
    pub line: usize,
    pub cause: String,
}

impl SyntaxError {
    pub(super) fn at(text: &str, offset: usize, cause: &str) -> SyntaxError {
        let line = memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1;
        SyntaxError {
            line,
            cause: cause.to_owned(),
        }
    }
}

/// A change that was refused. The file is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error(
        "`find` is empty. Give the text to replace; to add lines, find a neighbouring line and repeat it"
    )]
    EmptyFind,

    #[error(
        "`find` matches nothing in the visible text. Read the file again and copy the text exactly, \
         indentation included. Masked values never match"
    )]
    NotFound,

    #[error(
        "`find` matches more than once. Add some of the text around it, so that it matches one place"
    )]
    NotUnique,

    #[error(
        "the text holds a placeholder, which is not the real value. Leave masked values out: edit the text \
         beside them, or set a variable by its name"
    )]
    Placeholder,

    #[error("the result would not parse ({0}). Correct the change and try again")]
    WouldNotParse(SyntaxError),

    #[error(
        "the edit would change a masked value, or move it to where it could be seen. Keep masked values \
         under the same kind of name, in the same section, and leave comments that hold one as they are; \
         to change or remove a variable, set or unset it by its name"
    )]
    WouldReveal,

    #[error(
        "the edit would put the value of {0} where results show it, and that value is masked. Write the \
         value itself there, or use a variable whose name says what it holds, such as *_PORT, *_HOST, \
         *_DIR or *_VERSION"
    )]
    WouldExpose(String),

    #[error(
        "the file does not parse ({0}), so its secrets cannot be told from the rest. Only an edit that \
         mends it by changing spaces, quotes or brackets, or by adding a colon, is accepted. Otherwise \
         replace the whole file, or correct it in Arcane"
    )]
    Unreadable(SyntaxError),

    #[error(
        "name {position} in `{list}` is not a variable name. Use letters, digits, `_`, `.` and `-`, \
         starting with a letter or `_`"
    )]
    BadName { list: &'static str, position: usize },

    #[error("{0} is given more than once in `set` and `unset`. Name each variable once")]
    RepeatedName(String),

    #[error("{0} is not set in this file. Check its spelling, or leave it out of `unset`")]
    NotSet(String),

    #[error("the value of {0} holds a NUL character, which no environment variable can. Remove it")]
    NulInValue(String),

    #[error(
        "{0} leads through a plain value or past the end of a list, or is given a value that cannot stand there"
    )]
    BadPath(String),

    #[error(
        "that key is shared with other services through a YAML anchor. Give all of them the change, or edit the text"
    )]
    Shared,

    #[error(
        "a key cannot be set in its layout, as when its lines end in a lone carriage return. Edit its text"
    )]
    OddLayout,

    #[error("it holds several YAML documents, so a path names no single key. Edit its text")]
    SeveralDocuments,

    #[error("its YAML aliases stand for more than a million values")]
    TooManyAliases,
}
