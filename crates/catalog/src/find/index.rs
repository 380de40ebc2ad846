//! Ranks actions for a query, by rarity-weighted terms in the ID, the summary and the search words.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::iter::once;

use super::document::{Document, Text};
use super::query::{Asked, Query};
use super::words::{Term, VOCABULARY, words};
use crate::action::Actions;

// How much a term counts, by where it stands.
const IN_ID: f32 = 0.9;
const IN_SUMMARY: f32 = 0.65;
const IN_WORDS: f32 = 0.9;
const IN_DOMAIN_WORDS: f32 = 0.6;
/// The share that a term keeps when the query lacks the rest of its phrase.
const OUT_OF_PHRASE: f32 = 0.35;
/// The share that a term adds each further time it stands in the same entry.
const REPEAT: f32 = 0.2;

// How much a term counts, by what it is to the query.
const RELATED: f32 = 0.72;
const FAINT: f32 = 0.45;
const NAME: f32 = 0.35;

/// What two terms add by following one another as in the query, as a share of their rarity.
const SAME_ORDER: f32 = 0.1;

// The most that a score grows by when a text of the action says just what the query says.
const LIKE_ANY_TEXT: f32 = 0.9;
const LIKE_SUMMARY: f32 = 0.35;

// Factors for each term of the query that an action lacks.
const LACKS_TERM: f32 = 0.9;
const LACKS_OBJECT: f32 = 0.77;

#[derive(Debug, Default)]
pub struct Index {
    documents: Vec<Document>,
    passages: Vec<Passage>,
    /// In a fixed order, so that sums round alike and ties fall alike in every run.
    postings: BTreeMap<Term, Postings>,
    // For mending typing mistakes: every word as written, and the terms that IDs are made of.
    spellings: BTreeSet<String>,
    id_terms: HashSet<Term>,
}

/// Where a term stands.
#[derive(Debug, Default)]
struct Postings {
    /// In the order of their documents.
    passages: Vec<usize>,
    rarity: f32,
}

/// A half of an ID, a summary, or one phrase of the search words.
#[derive(Debug)]
struct Passage {
    document: usize,
    weight: f32,
    /// The terms of a phrase count fully only together.
    is_phrase: bool,
    /// The sum of its terms' rarities.
    rarity: f32,
}

impl Index {
    pub fn new(actions: &Actions) -> Self {
        let mut index = Self::default();
        let mut spellings = BTreeSet::new();
        for action in actions.values() {
            index.add(Document::new(action, |text| {
                spellings.extend(words(text));
                VOCABULARY.terms(text)
            }));
        }
        index.spellings = spellings;
        for (term, postings) in &mut index.postings {
            let documents = by_document(&index.passages, &postings.passages).count();
            let share = documents as f32 / index.documents.len() as f32;
            postings.rarity = (1.0 + 1.0 / share).ln()
                * if VOCABULARY.faint.contains(term) {
                    FAINT
                } else {
                    1.0
                };
            postings
                .passages
                .iter()
                .for_each(|at| index.passages[*at].rarity += postings.rarity);
        }
        index
    }

    /// The positions in the catalog of the actions that match, with their scores, best first.
    pub fn rank(&self, query: &str) -> Vec<(usize, f32)> {
        let query = Query::new(query, self);
        let held = self.held(&query);
        let mut scores = vec![0.0; self.documents.len()];
        let mut factors = vec![1.0; scores.len()];
        for (term, asked) in &query.terms {
            let lack = match term {
                _ if VOCABULARY.objects.contains(term) => LACKS_OBJECT,
                _ if query.telling.contains(term) => LACKS_TERM,
                _ => 1.0,
            };
            for (document, gain) in self.gains(*term, asked, &held).into_iter().enumerate() {
                scores[document] += gain;
                factors[document] *= if gain > 0.0 { 1.0 } else { lack };
            }
        }
        let matching = scores
            .into_iter()
            .enumerate()
            .filter(|(_, score)| *score > 0.0);
        let finish = |(at, score): (usize, f32)| {
            let document = &self.documents[at];
            let fit = document.fit(&query) * self.closeness(document, &query);
            (
                at,
                (score + self.same_order(document, &query)) * factors[at] * fit,
            )
        };
        let mut ranked: Vec<(usize, f32)> = matching.map(finish).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked
    }

    /// Whether any action has the term.
    pub(super) fn has(&self, term: Term) -> bool {
        self.postings.contains_key(&term)
    }

    /// Whether an action or the vocabulary has the term.
    pub(super) fn knows(&self, term: Term) -> bool {
        self.has(term)
            || VOCABULARY.related.contains_key(&term)
            || VOCABULARY.faint.contains(&term)
            || VOCABULARY.is_verb(term)
    }

    /// The word, or the known word that it is a slip of the finger for.
    ///
    /// Most unknown words are the user's names for things, and short ones resemble many a word by chance.
    /// So the shorter the word, the fewer the slips that are believed.
    pub(super) fn respelt(&self, word: String) -> String {
        let is_sound = |word: &str| {
            VOCABULARY.questions.contains(word)
                || VOCABULARY.terms(word).iter().all(|term| self.knows(*term))
        };
        let Some(first) = word
            .chars()
            .next()
            .filter(|_| word.len() >= 3 && !is_sound(&word))
        else {
            return word;
        };
        let allowed = if word.len() >= 9 { 2 } else { 1 };
        let is_in_ids = |known: &str| {
            VOCABULARY
                .terms(known)
                .iter()
                .any(|term| self.id_terms.contains(term))
        };
        let letters = |word: &str| word.chars().collect::<BTreeSet<_>>();
        let is_believable = |known: &str| match word.len() {
            // A letter left out, or two swapped.
            ..=5 => {
                (known.len() > word.len() || letters(known) == letters(&word)) && is_in_ids(known)
            }
            6 => is_in_ids(known),
            _ => true,
        };
        let same_start = self
            .spellings
            .range(first.to_string()..)
            .take_while(|known| known.starts_with(first));
        let near = same_start.filter(|known| known.len().abs_diff(word.len()) <= allowed);
        let slips = near.map(|known| (strsim::osa_distance(known, &word), known));
        let best = slips
            .filter(|(distance, known)| *distance <= allowed && is_believable(known))
            .min();
        best.map_or(word, |(_, known)| known.clone())
    }

    fn add(&mut self, document: Document) {
        let position = self.documents.len();
        let plain = [
            (&document.domain, IN_ID),
            (&document.verb, IN_ID),
            (&document.summary, IN_SUMMARY),
        ];
        let passages = (plain
            .into_iter()
            .map(|(terms, weight)| (terms, weight, false)))
        .chain(document.phrases.iter().map(|terms| (terms, IN_WORDS, true)))
        .chain(
            document
                .domain_phrases
                .iter()
                .map(|terms| (terms, IN_DOMAIN_WORDS, true)),
        );
        for (terms, weight, is_phrase) in passages {
            for term in terms.iter().collect::<HashSet<_>>() {
                self.postings
                    .entry(*term)
                    .or_default()
                    .passages
                    .push(self.passages.len());
            }
            self.passages.push(Passage {
                document: position,
                weight,
                is_phrase,
                rarity: 0.0,
            });
        }
        self.id_terms.extend(&document.id);
        self.documents.push(document);
    }

    /// For each passage, the share of it that the query holds, by rarity.
    fn held(&self, query: &Query) -> Vec<f32> {
        let mut held = vec![0.0; self.passages.len()];
        for term in &query.meanings {
            let rarity = self.rarity(term);
            self.postings(term)
                .iter()
                .for_each(|at| held[*at] += rarity / self.passages[*at].rarity);
        }
        held
    }

    /// What a document earns by terms in the query's order.
    fn same_order(&self, document: &Document, query: &Query) -> f32 {
        let shared = query
            .pairs
            .iter()
            .filter(|pair| document.has_in_order(pair));
        shared
            .flatten()
            .map(|term| SAME_ORDER * self.rarity(term))
            .sum()
    }

    /// The factor for saying the query in one text, which terms gathered from many phrases do not earn.
    fn closeness(&self, document: &Document, query: &Query) -> f32 {
        let likeness = |text: &Text| self.likeness(text, document, query);
        let summary = likeness(&document.summary);
        let best = document
            .phrases
            .iter()
            .chain([&document.id])
            .map(likeness)
            .fold(summary, f32::max);
        // Only a near match is a sign, since some phrase of a long entry is half like any query.
        (1.0 + LIKE_ANY_TEXT * best.powi(4)) * (1.0 + LIKE_SUMMARY * summary)
    }

    /// The share of the text that the query holds, times the share of the query that the text holds.
    /// A text need not name its own domain.
    fn likeness(&self, text: &[Term], document: &Document, query: &Query) -> f32 {
        if !text.iter().any(|term| query.meanings.contains(term)) {
            return 0.0;
        }
        let says = |term: &Term| text.contains(term) || document.is_about(term);
        let of_text = text
            .iter()
            .map(|term| (self.rarity(term), f32::from(query.meanings.contains(term))));
        let of_query = query.terms.iter().map(|(term, asked)| {
            let said = if says(term) {
                1.0
            } else {
                RELATED * f32::from(asked.related.iter().any(says))
            };
            (
                self.rarity(term) * if asked.is_name { NAME } else { 1.0 },
                said,
            )
        });
        weighted_mean(of_text) * weighted_mean(of_query)
    }

    /// For each document, what one term of the query earns it, in the meaning that suits it best.
    fn gains(&self, term: Term, asked: &Asked, held: &[f32]) -> Vec<f32> {
        let strength = |at: &usize| {
            let passage = &self.passages[*at];
            let whole = if passage.is_phrase { held[*at] } else { 1.0 };
            passage.weight * (OUT_OF_PHRASE + (1.0 - OUT_OF_PHRASE) * whole)
        };
        let mut gains = vec![0.0_f32; self.documents.len()];
        let related = asked.related.iter().map(|term| (term, RELATED));
        for (meaning, trust) in once((&term, 1.0)).chain(related) {
            let worth = self.rarity(meaning) * trust * if asked.is_name { NAME } else { 1.0 };
            let repeat = if VOCABULARY.faint.contains(meaning) {
                0.0
            } else {
                REPEAT
            };
            for passages in by_document(&self.passages, self.postings(meaning)) {
                let best = passages.iter().map(strength).fold(0.0, f32::max);
                let repeats = passages.iter().map(strength).sum::<f32>() - best;
                let gain = &mut gains[self.passages[passages[0]].document];
                *gain = gain.max(worth * (best + repeat * repeats.min(2.0)));
            }
        }
        gains
    }

    fn postings(&self, term: &Term) -> &[usize] {
        self.postings
            .get(term)
            .map_or(&[], |postings| &postings.passages)
    }

    fn rarity(&self, term: &Term) -> f32 {
        self.postings
            .get(term)
            .map_or(0.0, |postings| postings.rarity)
    }
}

/// Splits positions in `passages` into the runs that belong to one document.
fn by_document<'a>(
    passages: &'a [Passage],
    positions: &'a [usize],
) -> impl Iterator<Item = &'a [usize]> {
    positions.chunk_by(|a, b| passages[*a].document == passages[*b].document)
}

/// The mean of values, each given after its weight, or zero if nothing has weight.
fn weighted_mean(values: impl Iterator<Item = (f32, f32)>) -> f32 {
    let (total, sum) = values.fold((0.0, 0.0), |(total, sum), (weight, value)| {
        (total + weight, sum + weight * value)
    });
    if total > 0.0 { sum / total } else { 0.0 }
}
