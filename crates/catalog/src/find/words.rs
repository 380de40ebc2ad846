//! Turns text into search terms: stems, with the words that mean the same made one.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use regex::Regex;
use rust_stemmers::{Algorithm, Stemmer};
use serde::Deserialize;

use crate::table;

/// The most words that can stand for one term.
const LONGEST_RUN: usize = 3;

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    Vocabulary::new(table::embedded(
        "search",
        include_str!("../../data/search.toml"),
    ))
});

/// `data/search.toml`, which says what each list is for, in the form in which it is looked up.
#[derive(Default)]
pub(super) struct Vocabulary {
    // Words as they are written.
    pub noise: HashSet<String>,
    pub questions: HashSet<String>,
    pub named: HashSet<String>,
    pub compounds: HashSet<String>,
    pub articles: HashSet<String>,
    pub particles: HashSet<String>,
    negations: HashSet<String>,
    unstemmed: HashSet<String>,
    pub shapes: Vec<(Regex, String)>,
    /// A run of stems, to the term that stands for it.
    same: HashMap<Vec<String>, Term>,
    // Terms.
    pub faint: HashSet<Term>,
    pub reads: HashSet<Term>,
    pub writes: HashSet<Term>,
    pub objects: HashSet<Term>,
    pub places: HashSet<Term>,
    pub related: HashMap<Term, Vec<Term>>,
    // Action IDs and domains.
    pub common: HashSet<String>,
    pub rare: HashSet<String>,
    pub bulk: HashSet<String>,
    pub specialist: HashSet<String>,
    pub implied: HashSet<String>,
    pub general: HashSet<String>,
}

/// A stem, or the one that stands for it. Terms are only ever compared, and the index holds tens of
/// thousands, so each is just a hash of its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term(u64);

/// A term, and the position of the last word that it stands for.
pub(super) struct Token {
    pub term: Term,
    pub at: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    noise: String,
    questions: String,
    named: String,
    compounds: String,
    articles: String,
    particles: String,
    negations: String,
    unstemmed: String,
    shapes: Vec<(String, String)>,
    same: Vec<String>,
    faint: String,
    reads: String,
    writes: String,
    objects: String,
    places: String,
    related: HashMap<String, String>,
    common: HashSet<String>,
    rare: HashSet<String>,
    bulk: HashSet<String>,
    specialist: HashSet<String>,
    implied: HashSet<String>,
    general: HashSet<String>,
}

/// The lower-case words of a text or an ID.
pub(super) fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace('’', "'");
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'');
    words
        .map(|word| word.trim_end_matches("'s").replace('\'', ""))
        .filter(|word| !word.is_empty())
        .collect()
}

impl Term {
    pub fn of(stem: &str) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(stem))
    }

    pub fn is(self, stem: &str) -> bool {
        self == Self::of(stem)
    }

    /// The term for going without this one.
    fn negated(self) -> Self {
        Self(!self.0)
    }
}

impl Vocabulary {
    /// The terms of some words, in order.
    pub fn tokens(&self, words: &[String]) -> Vec<Token> {
        let stems = self.stems(words);
        let mut tokens = Vec::new();
        let mut next = 0;
        let mut is_negated = false;
        while next < stems.len() {
            let mut runs = (next..next + LONGEST_RUN).rev();
            let run = runs.find_map(|at| Some((at, *self.same.get(stems.get(next..=at)?)?)));
            let (at, term) = run.unwrap_or((next, Term::of(&stems[next])));
            if run.is_none() && self.negations.contains(&words[next]) {
                is_negated = true;
            } else if run.is_some() || !self.noise.contains(&words[next]) {
                let term = if is_negated { term.negated() } else { term };
                tokens.push(Token { term, at });
                is_negated = false;
            }
            next = at + 1;
        }
        tokens
    }

    pub fn terms(&self, text: &str) -> Box<[Term]> {
        self.tokens(&words(text))
            .into_iter()
            .map(|token| token.term)
            .collect()
    }

    /// Whether these words together stand for one term.
    pub fn is_run(&self, words: &[String]) -> bool {
        self.same.contains_key(&self.stems(words))
    }

    pub fn is_verb(&self, term: Term) -> bool {
        self.reads.contains(&term) || self.writes.contains(&term)
    }

    fn new(source: Source) -> Self {
        let word_set = |text: &str| words(text).into_iter().collect();
        let shape =
            |(pattern, meaning): (String, String)| Some((Regex::new(&pattern).ok()?, meaning));
        let mut this = Self {
            noise: word_set(&source.noise),
            questions: word_set(&source.questions),
            named: word_set(&source.named),
            compounds: word_set(&source.compounds),
            articles: word_set(&source.articles),
            particles: word_set(&source.particles),
            negations: word_set(&source.negations),
            unstemmed: word_set(&source.unstemmed),
            shapes: source.shapes.into_iter().filter_map(shape).collect(),
            common: source.common,
            rare: source.rare,
            bulk: source.bulk,
            specialist: source.specialist,
            implied: source.implied,
            general: source.general,
            ..Self::default()
        };
        for group in &source.same {
            let runs: Vec<Vec<String>> = group
                .split(',')
                .map(|run| this.stems(&words(run)))
                .collect();
            this.same.extend(
                runs.iter()
                    .map(|run| (run.clone(), Term::of(&runs[0].join(" ")))),
            );
        }
        // Word by word, or neighbours in a list would be read as a run.
        let each = |list: &str| {
            words(list)
                .iter()
                .flat_map(|word| this.terms(word))
                .collect::<Vec<_>>()
        };
        let related = source
            .related
            .iter()
            .filter_map(|(word, others)| Some((each(word).pop()?, each(others))));
        let related = related.collect();
        let lists = [
            &source.faint,
            &source.reads,
            &source.writes,
            &source.objects,
            &source.places,
        ];
        let [faint, reads, writes, objects, places] =
            lists.map(|list| each(list).into_iter().collect());
        Self {
            faint,
            reads,
            writes,
            objects,
            places,
            related,
            ..this
        }
    }

    fn stems(&self, words: &[String]) -> Vec<String> {
        let stemmer = Stemmer::create(Algorithm::English);
        let stem = |word: &String| {
            if self.unstemmed.contains(word) {
                word.clone()
            } else {
                stemmer.stem(word).into_owned()
            }
        };
        words.iter().map(stem).collect()
    }
}
