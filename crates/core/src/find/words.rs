//! Turns text into search terms: stems, with the words that mean the same made one.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use serde::Deserialize;

use crate::catalog::table;

/// `data/search.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Source {
    noise: String,
    same: Vec<String>,
    read_cues: String,
    common: Vec<String>,
}

pub(super) struct Vocabulary {
    noise: HashSet<String>,
    /// A stem, or two stems and a space, to the term that stands for it.
    same: HashMap<String, String>,
    /// Words that open a question, as opposed to an order.
    pub read_cues: HashSet<String>,
    /// The everyday actions, which win a close call.
    pub common: HashSet<String>,
}

pub(super) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| {
    let source: Source = table::embedded("search", include_str!("../../data/search.toml"));
    let stems = |phrase: &str| words(phrase).iter().map(|word| stem(word)).collect::<Vec<_>>().join(" ");
    let groups = source.same.iter().map(|group| group.split(',').map(stems).collect::<Vec<_>>());
    Vocabulary {
        noise: words(&source.noise).into_iter().collect(),
        same: groups
            .flat_map(|group| group.clone().into_iter().map(move |member| (member, group[0].clone())))
            .collect(),
        read_cues: words(&source.read_cues).into_iter().collect(),
        common: source.common.into_iter().collect(),
    }
});

/// The lower-case words of a text or an ID.
pub(super) fn words(text: &str) -> Vec<String> {
    let text = text.to_lowercase().replace(['\'', '’'], "");
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The terms of some words, in order.
pub(super) fn terms(words: &[String]) -> Vec<String> {
    let stems: Vec<String> = words.iter().map(|word| stem(word)).collect();
    let mut terms = Vec::new();
    let mut next = 0;
    while let Some(stem) = stems.get(next) {
        let pair = stems.get(next + 1).and_then(|second| VOCABULARY.same.get(&format!("{stem} {second}")));
        if pair.is_some() || !VOCABULARY.noise.contains(&words[next]) {
            terms.push(pair.or(VOCABULARY.same.get(stem)).unwrap_or(stem).clone());
        }
        next += if pair.is_some() { 2 } else { 1 };
    }
    terms
}

fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(word).into_owned()
}
