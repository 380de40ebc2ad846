//! Reads a query: its terms, whether it asks or orders, and whether it is about one thing or many.

use indexmap::{IndexMap, IndexSet};

use super::Index;
use super::words::{Term, Token, VOCABULARY, words};

pub(super) struct Query {
    /// The words as they were typed, a space apart.
    pub typed: String,
    pub terms: IndexMap<Term, Asked>,
    /// The terms and all that they may also mean. So few are quicker to scan than to hash.
    pub meanings: Vec<Term>,
    /// The terms that are neither faint, nor names, nor unknown.
    pub telling: Vec<Term>,
    /// The terms that follow one another.
    pub pairs: IndexSet<[Term; 2]>,
    /// All terms in order if the query is a command line, or else none.
    pub command: Vec<Term>,
    pub intent: Intent,
    /// The first term that tells something, unless the query is a question. Mostly a verb.
    pub lead: Option<Term>,
    /// How many of its object the query is about, if it names one.
    pub number: Option<Number>,
    /// It speaks of one particular thing, as in "the unused image", and not of all.
    pub points_at_one: bool,
    /// It leaves out what kind of thing it is about, as in "restart plex on the second host".
    pub lacks_object: bool,
    /// It has a word that no action knows where one thing is meant, and so is likely to name that thing.
    pub names_one: bool,
}

pub(super) struct Asked {
    /// What else the term may mean.
    pub related: Vec<Term>,
    /// It is what the user calls something, as in "the backup container".
    pub is_name: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intent {
    Read,
    Write,
    Unclear,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Number {
    One,
    Many,
}

impl Query {
    pub fn new(text: &str, index: &Index) -> Self {
        let typed = words(text).join(" ");
        let words = text
            .split_whitespace()
            .map(by_shape)
            .flat_map(words)
            .map(|word| index.respelt(word));
        let words = with_verb_joined(without_opener(words.collect()));
        let mut tokens = VOCABULARY.tokens(&words);

        let is_command = words
            .first()
            .is_some_and(|word| word == "docker" || word == "compose");
        let is_question = words
            .first()
            .is_some_and(|word| VOCABULARY.questions.contains(word));
        let lead = lead(&tokens, &words).filter(|_| !is_question);
        let verb = lead.filter(|lead| is_order(&tokens[*lead], &words));
        let intent = match verb {
            Some(verb) if VOCABULARY.writes.contains(&tokens[verb].term) => Intent::Write,
            None if !is_question && !is_statement(&tokens, &words) => Intent::Unclear,
            _ => Intent::Read,
        };
        let number = number(&tokens[verb.map_or(0, |verb| verb + 1)..], &words);
        let is_of_all = tokens.iter().any(|token| {
            ["all", "everyth", "everywher"]
                .iter()
                .any(|stem| token.term.is(stem))
        });
        let points_at_one = !is_of_all
            && (0..tokens.len()).any(|at| is_particular(&tokens[at], tokens.get(at + 1), &words));
        let names_one = !is_of_all
            && number != Some(Number::Many)
            && tokens
                .iter()
                .any(|token| words[token.at].len() > 2 && !index.knows(token.term));
        let lacks_object = tokens.iter().all(|token| {
            !VOCABULARY.objects.contains(&token.term)
                || token.term.is("log")
                || is_place(token, &words)
        });
        // To show many things is to list them.
        if let Some(verb) =
            verb.filter(|verb| tokens[*verb].term.is("get") && number == Some(Number::Many))
        {
            tokens[verb].term = Term::of("list");
        }

        let lead = lead.map(|lead| tokens[lead].term);
        // A list is of all things anyway.
        tokens.retain(|token| !token.term.is("all") || lead != Some(Term::of("list")));

        let asked = |token: &Token| {
            let related = VOCABULARY.related.get(&token.term).into_iter().flatten();
            let related = related.filter(|term| tokens.iter().all(|token| token.term != **term));
            Asked {
                related: related.copied().collect(),
                is_name: is_name(token, &words),
            }
        };
        let terms: IndexMap<Term, Asked> = tokens
            .iter()
            .map(|token| (token.term, asked(token)))
            .collect();
        let telling = terms.iter().filter(|(term, asked)| {
            !asked.is_name && !VOCABULARY.faint.contains(*term) && index.has(**term)
        });
        Self {
            telling: telling.map(|(term, _)| *term).collect(),
            meanings: terms
                .keys()
                .chain(terms.values().flat_map(|asked| &asked.related))
                .copied()
                .collect::<IndexSet<_>>()
                .into_iter()
                .collect(),
            pairs: tokens
                .windows(2)
                .map(|pair| [pair[0].term, pair[1].term])
                .collect(),
            command: tokens
                .iter()
                .map(|token| token.term)
                .filter(|_| is_command)
                .collect(),
            typed,
            lead,
            terms,
            intent,
            number,
            points_at_one,
            lacks_object,
            names_one,
        }
    }

    /// Whether the query holds the term other than as a name.
    pub fn means(&self, term: &Term) -> bool {
        self.meanings.contains(term) && self.terms.get(term).is_none_or(|asked| !asked.is_name)
    }
}

/// "image" for `postgres:16`, "file" for `nginx.conf`, and so on.
fn by_shape(word: &str) -> &str {
    let word = word
        .trim_matches(['?', '!', ',', '"', '\'', '`'])
        .trim_end_matches('.');
    VOCABULARY
        .shapes
        .iter()
        .find(|(shape, _)| shape.is_match(word))
        .map_or(word, |(_, meaning)| meaning)
}

/// Makes an order of "how do I stop the blog".
fn without_opener(mut words: Vec<String>) -> Vec<String> {
    let opening: Vec<&str> = words.iter().take(3).map(String::as_str).collect();
    if let ["how", "to", _] | ["how", "do" | "can", "i" | "we"] = opening[..] {
        words.remove(0);
        words.remove(0);
    }
    words
}

/// Makes "shut down the blog" of "shut the blog down".
fn with_verb_joined(mut words: Vec<String>) -> Vec<String> {
    let is_noise = |word: &String| VOCABULARY.noise.contains(word);
    let ends_clause =
        |next: &String| VOCABULARY.particles.contains(next) || (is_noise(next) && next != "the");
    let belongs_to_verb = |at: &usize| {
        VOCABULARY.particles.contains(&words[*at])
            && (words.get(at + 1).is_none_or(ends_clause) || words[1..*at].iter().all(is_noise))
            && VOCABULARY.is_run(&[words[0].clone(), words[*at].clone()])
    };
    if let Some(at) = (2..words.len()).find(belongs_to_verb) {
        words[1..=at].rotate_right(1);
    }
    words
}

/// The first term that tells something, or the verb of a command in Docker's order, such as "image inspect".
fn lead(tokens: &[Token], words: &[String]) -> Option<usize> {
    let tells =
        |token: &Token| !VOCABULARY.faint.contains(&token.term) || VOCABULARY.is_verb(token.term);
    let first = tokens.iter().position(tells)?;
    let objects = tokens[first..]
        .iter()
        .take_while(|token| VOCABULARY.objects.contains(&token.term));
    let after = first + objects.count();
    let is_command = after + 1 == tokens.len() || words[0] == "docker";
    let verb = tokens
        .get(after)
        .filter(|token| is_command && is_order(token, words));
    Some(verb.map_or(first, |_| after))
}

/// "Build" is an order; "builds", "building" and "build history" are not.
fn is_order(token: &Token, words: &[String]) -> bool {
    let word = &words[token.at];
    let is_inflected = word != "ls"
        && ["s", "ed", "ing"]
            .iter()
            .any(|ending| word.ends_with(ending));
    let is_noun = VOCABULARY.writes.contains(&token.term)
        && words
            .get(token.at + 1)
            .is_some_and(|next| VOCABULARY.compounds.contains(next));
    VOCABULARY.is_verb(token.term) && !is_inflected && !is_noun
}

/// Whether the query tells how things are, as in "the site is down", and orders nothing.
fn is_statement(tokens: &[Token], words: &[String]) -> bool {
    words
        .iter()
        .any(|word| matches!(word.as_str(), "is" | "are" | "keeps"))
        && !tokens
            .iter()
            .any(|token| VOCABULARY.writes.contains(&token.term) && is_order(token, words))
}

fn is_name(token: &Token, words: &[String]) -> bool {
    let before = &words[token.at.saturating_sub(2)..token.at];
    let is_owner = |word: &String| matches!(word.as_str(), "the" | "my" | "our" | "that");
    before.iter().any(is_owner)
        && words
            .get(token.at + 1)
            .is_some_and(|next| VOCABULARY.named.contains(next))
        && !VOCABULARY.objects.contains(&token.term)
}

/// Whether the token only says where, as in "on the second host".
fn is_place(token: &Token, words: &[String]) -> bool {
    words[token.at.saturating_sub(3)..token.at]
        .iter()
        .any(|word| word == "on")
        && VOCABULARY.places.contains(&token.term)
}

/// Whether the token is an object in the singular with an article. A host is mostly just the place.
fn is_particular(token: &Token, next: Option<&Token>, words: &[String]) -> bool {
    let is_object = |token: &Token| VOCABULARY.objects.contains(&token.term);
    let before = &words[token.at.saturating_sub(3)..token.at];
    is_object(token)
        && !next.is_some_and(|next| next.at == token.at + 1 && is_object(next))
        && !words[token.at].ends_with('s')
        && !VOCABULARY.places.contains(&token.term)
        && before.iter().any(|word| VOCABULARY.articles.contains(word))
}

/// Goes by the last noun of the first object: "volume backups" are many, a "backup of the volumes" is one.
fn number(tokens: &[Token], words: &[String]) -> Option<Number> {
    let objects = tokens
        .iter()
        .filter(|token| VOCABULARY.objects.contains(&token.term));
    let head = objects.reduce(|head, next| if next.at == head.at + 1 { next } else { head })?;
    // One container has logs, and one host has settings.
    let is_many =
        words[head.at].ends_with('s') && !head.term.is("log") && !head.term.is("settings");
    Some(if is_many { Number::Many } else { Number::One })
}
