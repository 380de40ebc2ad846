//! Ranks actions for a query, by rarity-weighted terms in the ID, the summary and the search words.

use std::collections::{BTreeSet, HashMap};

use super::words::{VOCABULARY, terms, words};
use crate::catalog::{Action, Catalog, Effect, table};

// How much a term counts, by where it stands.
const IN_VERB: f32 = 1.0;
const IN_DOMAIN: f32 = 1.0;
const IN_SUMMARY: f32 = 0.8;
const IN_WORDS: f32 = 0.75;
const IN_DOMAIN_WORDS: f32 = 0.65;
/// The share of its weight that a term adds each further time it stands in the same entry.
const REPEAT: f32 = 0.12;
/// What a phrase adds when the query holds all of it, as a share of its terms' rarity.
const WHOLE_PHRASE: f32 = 0.35;
/// What an action loses for each term of its ID that the query lacks.
const UNASKED_TERM: f32 = 0.07;
const EVERYDAY: f32 = 1.12;
/// A question wants a read.
const WRITE_FOR_A_QUESTION: f32 = 0.8;

#[derive(Debug)]
pub(crate) struct Index {
    /// For each term, the actions that have it and how much it counts there.
    postings: HashMap<String, Vec<(usize, f32)>>,
    documents: Vec<Document>,
    /// Every word as written, for mending typing mistakes.
    spellings: BTreeSet<String>,
}

#[derive(Debug)]
struct Document {
    id_terms: Vec<String>,
    phrases: Vec<Vec<String>>,
    is_read: bool,
    is_everyday: bool,
}

impl Index {
    pub fn new(catalog: &Catalog) -> Self {
        let mut index = Self { postings: HashMap::new(), documents: Vec::new(), spellings: BTreeSet::new() };
        catalog.actions().for_each(|action| index.add(action));
        index
    }

    /// The positions in the catalog of the actions that match, best first.
    pub fn rank(&self, query: &str) -> Vec<usize> {
        let words: Vec<String> = words(query).into_iter().map(|word| self.respelt(word)).collect();
        let is_question = words.first().is_some_and(|word| VOCABULARY.read_cues.contains(word));
        let asked: BTreeSet<String> = terms(&words).into_iter().collect();
        let mut scores = vec![0.0; self.documents.len()];
        for (term, postings) in asked.iter().filter_map(|term| self.postings.get_key_value(term)) {
            let rarity = self.rarity(term);
            postings.iter().for_each(|(position, weight)| scores[*position] += rarity * weight);
        }
        let matching = scores.into_iter().enumerate().filter(|(_, score)| *score > 0.0);
        let mut ranked: Vec<(usize, f32)> = matching
            .map(|(position, score)| {
                (position, self.adjust(&self.documents[position], score, &asked, is_question))
            })
            .collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(position, _)| position).collect()
    }

    fn add(&mut self, action: &Action) {
        let entry = action.entry();
        let domain_words = table::domains().get(action.domain()).map_or("", |domain| &domain.words);
        let mut read = |text: &str| {
            let words = words(text);
            let terms = terms(&words);
            self.spellings.extend(words);
            terms
        };
        let (domain, verb) = (read(action.domain()), read(action.verb()));
        let id_terms = [domain.clone(), verb.clone()].concat();
        let mut phrases: Vec<Vec<String>> = entry.words.split(',').map(&mut read).collect();
        let fields = [
            (verb, IN_VERB),
            (domain, IN_DOMAIN),
            (read(&entry.summary), IN_SUMMARY),
            (phrases.concat(), IN_WORDS),
            (read(domain_words), IN_DOMAIN_WORDS),
        ];
        let mut weights: HashMap<String, (f32, f32)> = HashMap::new();
        for (terms, weight) in fields {
            for term in terms {
                weights.entry(term).and_modify(|(_, repeats)| *repeats += 1.0).or_insert((weight, 0.0));
            }
        }
        for (term, (weight, repeats)) in weights {
            self.postings
                .entry(term)
                .or_default()
                .push((self.documents.len(), weight * (1.0 + REPEAT * repeats.min(2.0))));
        }
        phrases.push(id_terms.clone());
        let (is_read, is_everyday) =
            (action.effect() == Effect::Read, VOCABULARY.common.contains(action.id()));
        self.documents.push(Document { id_terms, phrases, is_read, is_everyday });
    }

    fn adjust(&self, document: &Document, score: f32, asked: &BTreeSet<String>, is_question: bool) -> f32 {
        let whole = document.phrases.iter().filter(|phrase| phrase.iter().all(|term| asked.contains(term)));
        let best_phrase =
            whole.map(|phrase| phrase.iter().map(|term| self.rarity(term)).sum()).fold(0.0, f32::max);
        let unasked = document.id_terms.iter().filter(|term| !asked.contains(*term)).count();
        (score + WHOLE_PHRASE * best_phrase)
            * (1.0 - UNASKED_TERM).powi(unasked as i32)
            * if document.is_everyday { EVERYDAY } else { 1.0 }
            * if is_question && !document.is_read { WRITE_FOR_A_QUESTION } else { 1.0 }
    }

    fn rarity(&self, term: &str) -> f32 {
        (1.0 + self.documents.len() as f32 / self.postings.get(term).map_or(1, Vec::len) as f32).ln()
    }

    /// The word, or the known word that it is a slip of the finger for.
    fn respelt(&self, word: String) -> String {
        let is_known =
            || terms(std::slice::from_ref(&word)).iter().all(|term| self.postings.contains_key(term));
        let Some(first) = word.chars().next().filter(|_| word.len() >= 4 && !is_known()) else { return word };
        let allowed = if word.len() >= 8 { 2 } else { 1 };
        let same_start =
            self.spellings.range(first.to_string()..).take_while(|known| known.starts_with(first));
        let near = same_start.filter(|known| known.len().abs_diff(word.len()) <= allowed);
        let best = near.map(|known| (strsim::osa_distance(known, &word), known)).min();
        best.filter(|(distance, _)| *distance <= allowed).map_or(word, |(_, known)| known.clone())
    }
}
