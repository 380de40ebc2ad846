//! What find knows of one action, and how well that kind of action fits a query.

use std::collections::HashSet;

use super::query::{Intent, Number, Query};
use super::words::{Term, VOCABULARY, words};
use crate::{Action, Effect, table};

// Factors on an action's score.
const EVERYDAY: f32 = 1.16;
const RARE: f32 = 0.88;
/// The query leads with the term that the action's verb, summary or one of its phrases leads with.
const SAME_LEAD: f32 = 1.08;
/// The same, where that term orders a change.
const SAME_VERB: f32 = 1.28;
/// For each term of the longest phrase that a typed command opens with, as in "docker service ps web".
const COMMAND: f32 = 1.12;
/// The query is the ID, with either half first, or the summary, word for word.
const QUOTED: f32 = 2.5;
const LIST_FOR_MANY: f32 = 1.14;
const LIST_FOR_ONE: f32 = 0.93;
const BULK_FOR_ONE: f32 = 0.5;
const BULK_FOR_NAME: f32 = 0.8;
const SINGLE_FOR_MANY: f32 = 0.76;
const WRITE_FOR_QUESTION: f32 = 0.76;
const READ_FOR_ORDER: f32 = 0.66;
/// The query leaves out the kind of thing, and has no name for one either.
const IMPLIED_DOMAIN: f32 = 0.88;
const UNASKED_DOMAIN: f32 = 0.72;
const UNASKED_SPECIALIST_DOMAIN: f32 = 0.62;
/// For each further term of the action's ID that the query lacks, such as "all" or "file".
const UNASKED_TERM: f32 = 0.88;
const UNASKED_OBJECT: f32 = 0.76;

/// The terms of a text, in order.
pub(super) type Text = Box<[Term]>;

#[derive(Debug)]
pub(super) struct Document {
    pub domain: Text,
    pub verb: Text,
    /// The domain's terms, then the verb's.
    pub id: Text,
    pub summary: Text,
    pub phrases: Box<[Text]>,
    pub domain_phrases: Box<[Text]>,
    /// The terms of the ID that a query should have, each with the factor for lacking it.
    expected: Box<[(Term, f32)]>,
    quotes: [String; 3],
    is_list: bool,
    is_get: bool,
    is_read: bool,
    is_bulk: bool,
    is_everyday: bool,
    is_rare: bool,
    is_specialist: bool,
    is_implied: bool,
    is_general: bool,
}

impl Document {
    /// `read` turns a text into its terms.
    pub fn new(action: &Action, mut read: impl FnMut(&str) -> Text) -> Self {
        let entry = action.entry();
        let domain_words = table::domains()
            .get(action.domain())
            .map_or("", |domain| &domain.words);
        let [phrases, domain_phrases]: [Box<[Text]>; 2] =
            [entry.words.as_str(), domain_words].map(|list| {
                list.split(',')
                    .map(&mut read)
                    .filter(|terms| !terms.is_empty())
                    .collect()
            });
        let [domain, verb, summary] =
            [action.domain(), action.verb(), entry.summary.as_str()].map(read);
        // A question asks for "get" or "list" without saying so.
        let expected = domain
            .iter()
            .skip(1)
            .chain(&verb)
            .filter(|term| !term.is("get") && !term.is("list"));
        let lack = |term: &Term| {
            if VOCABULARY.objects.contains(term) {
                UNASKED_OBJECT
            } else {
                UNASKED_TERM
            }
        };
        let is_in =
            |list: &HashSet<String>| list.contains(action.id()) || list.contains(action.domain());
        let (first, second) = (words(action.domain()), words(action.verb()));
        Self {
            expected: expected.map(|term| (*term, lack(term))).collect(),
            is_list: summary.first() == Some(&Term::of("list")),
            is_get: verb.first() == Some(&Term::of("get")),
            quotes: [
                [&first[..], &second].concat(),
                [second, first].concat(),
                words(&entry.summary),
            ]
            .map(|words| words.join(" ")),
            id: domain.iter().chain(&verb).copied().collect(),
            domain,
            verb,
            summary,
            phrases,
            domain_phrases,
            is_read: action.effect() == Effect::Read,
            is_bulk: is_in(&VOCABULARY.bulk),
            is_everyday: is_in(&VOCABULARY.common),
            is_rare: is_in(&VOCABULARY.rare),
            is_specialist: is_in(&VOCABULARY.specialist),
            is_implied: is_in(&VOCABULARY.implied),
            is_general: is_in(&VOCABULARY.general),
        }
    }

    /// The factor by which the form of the query speaks for or against this action.
    pub fn fit(&self, query: &Query) -> f32 {
        let signs = [
            (self.quotes.contains(&query.typed), QUOTED),
            (self.is_everyday, EVERYDAY),
            (self.is_rare, RARE),
            (
                self.shares_lead(query),
                if query.intent == Intent::Write {
                    SAME_VERB
                } else {
                    SAME_LEAD
                },
            ),
            (true, COMMAND.powi(self.shared_command(query))),
            (
                self.is_list && query.number == Some(Number::Many) && query.intent != Intent::Write,
                LIST_FOR_MANY,
            ),
            (
                self.is_list && query.number == Some(Number::One),
                LIST_FOR_ONE,
            ),
            (self.is_bulk && query.points_at_one, BULK_FOR_ONE),
            (self.is_bulk && query.names_one, BULK_FOR_NAME),
            (self.is_too_narrow_for(query), SINGLE_FOR_MANY),
            (
                query.intent == Intent::Read && !self.is_read,
                WRITE_FOR_QUESTION,
            ),
            (
                query.intent == Intent::Write && self.is_read,
                READ_FOR_ORDER,
            ),
            (!self.has_domain_in(query), self.unasked_domain(query)),
        ];
        let unasked = self
            .expected
            .iter()
            .map(|(term, factor)| (!query.meanings.contains(term), *factor));
        signs
            .into_iter()
            .chain(unasked)
            .filter_map(|(holds, factor)| holds.then_some(factor))
            .product()
    }

    /// Whether the term is the domain's name or another word for it.
    pub fn is_about(&self, term: &Term) -> bool {
        self.domain.contains(term) || self.domain_phrases.iter().any(|phrase| **phrase == [*term])
    }

    /// Whether the two terms follow one another in one of its own texts.
    pub fn has_in_order(&self, pair: &[Term; 2]) -> bool {
        let mut texts = self.phrases.iter().chain([&self.id, &self.summary]);
        texts.any(|text| text.windows(2).any(|terms| terms == pair))
    }

    /// Whether the action shows or changes one thing while the query is about many.
    fn is_too_narrow_for(&self, query: &Query) -> bool {
        let changes_one = !self.is_read && !self.is_bulk && !query.points_at_one;
        query.number == Some(Number::Many) && (self.is_get || changes_one)
    }

    fn shares_lead(&self, query: &Query) -> bool {
        let mut leads = self
            .phrases
            .iter()
            .chain([&self.verb, &self.summary])
            .filter_map(|text| text.first());
        query.lead.is_some_and(|lead| {
            let related = &query.terms[&lead].related;
            leads.any(|own| *own == lead || related.contains(own))
        })
    }

    /// The length of the longest phrase that the command opens with, with or without its "docker".
    fn shared_command(&self, query: &Query) -> i32 {
        let Some((_, rest)) = query.command.split_first() else {
            return 0;
        };
        let opens = |phrase: &&Text| {
            query.command.starts_with(phrase) || (phrase.len() > 1 && rest.starts_with(phrase))
        };
        let lengths = self.phrases.iter().filter(opens).map(|phrase| phrase.len());
        lengths.max().unwrap_or(0) as i32
    }

    /// The factor for a query that does not name the domain.
    fn unasked_domain(&self, query: &Query) -> f32 {
        let is_implied = self.is_implied && query.lacks_object;
        if self.is_general || (is_implied && query.names_one) {
            1.0
        } else if is_implied {
            IMPLIED_DOMAIN
        } else if self.is_specialist {
            UNASKED_SPECIALIST_DOMAIN
        } else {
            UNASKED_DOMAIN
        }
    }

    fn has_domain_in(&self, query: &Query) -> bool {
        self.domain
            .first()
            .is_some_and(|term| query.meanings.contains(term))
            || self
                .domain_phrases
                .iter()
                .any(|phrase| phrase.iter().all(|term| query.means(term)))
    }
}
