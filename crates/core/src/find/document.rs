//! What find knows of one action, and how well that kind of action fits a query.

use std::collections::HashSet;

use super::query::{Intent, Number, Query};
use super::words::VOCABULARY;
use crate::catalog::{Action, Effect, table};

// Factors on an action's score.
const EVERYDAY: f32 = 1.1;
/// The query leads with the term that the action's verb, summary or one of its phrases leads with.
const SAME_LEAD: f32 = 1.22;
/// The query says all that the ID says, and no more.
const SAME_AS_ID: f32 = 1.2;
/// The query is a phrase of three or more terms, as Docker's longer commands are.
const SAME_AS_PHRASE: f32 = 1.15;
const LIST_FOR_MANY: f32 = 1.27;
const LIST_FOR_ONE: f32 = 0.9;
/// A write for a question, or a read for an order to change something.
const WRONG_EFFECT: f32 = 0.72;
const UNASKED_DOMAIN: f32 = 0.8;
const UNASKED_SPECIALIST_DOMAIN: f32 = 0.64;
/// For each term of the action's verb that the query lacks, such as "all" or "file".
const UNASKED_TERM: f32 = 0.89;
const UNASKED_OBJECT: f32 = 0.74;

#[derive(Debug)]
pub(super) struct Document {
    pub domain: Vec<String>,
    pub verb: Vec<String>,
    pub summary: Vec<String>,
    pub phrases: Vec<Vec<String>>,
    pub domain_phrases: Vec<Vec<String>>,
    leads: HashSet<String>,
    is_read: bool,
    is_everyday: bool,
    is_specialist: bool,
}

impl Document {
    /// `read` turns a text into its terms.
    pub fn new(action: &Action, mut read: impl FnMut(&str) -> Vec<String>) -> Self {
        let entry = action.entry();
        let domain_words = table::domains().get(action.domain()).map_or("", |domain| &domain.words);
        let [phrases, domain_phrases]: [Vec<Vec<String>>; 2] = [entry.words.as_str(), domain_words]
            .map(|list| list.split(',').map(&mut read).filter(|terms| !terms.is_empty()).collect());
        let [domain, verb, summary] = [action.domain(), action.verb(), entry.summary.as_str()].map(read);
        let leads = phrases.iter().chain([&verb, &summary]).filter_map(|terms| terms.first());
        Self {
            leads: leads.cloned().collect(),
            domain,
            verb,
            summary,
            phrases,
            domain_phrases,
            is_read: action.effect() == Effect::Read,
            is_everyday: VOCABULARY.common.contains(action.id()),
            is_specialist: VOCABULARY.specialist.contains(action.domain()),
        }
    }

    /// The factor by which the form of the query speaks for or against this action.
    pub fn fit(&self, query: &Query) -> f32 {
        let is_list = self.summary.first().is_some_and(|term| term == "list");
        let wrong_intent = if self.is_read { Intent::Write } else { Intent::Read };
        // A question asks for "get" or "list" without saying so.
        let is_asked = |term: &String| query.meanings.contains(term) || term == "get" || term == "list";
        let id = || self.domain.iter().chain(&self.verb);
        let is_id = id().all(is_asked) && query.telling.iter().all(|term| id().any(|own| own == term));
        let is_phrase = self.phrases.iter().any(|phrase| phrase.len() >= 3 && query.terms.keys().eq(phrase));
        let signs = [
            (is_id, SAME_AS_ID),
            (is_phrase, SAME_AS_PHRASE),
            (self.is_everyday, EVERYDAY),
            (self.shares_lead(query), SAME_LEAD),
            (is_list && query.number == Some(Number::Many) && query.intent != Intent::Write, LIST_FOR_MANY),
            (is_list && query.number == Some(Number::One), LIST_FOR_ONE),
            (query.intent == wrong_intent, WRONG_EFFECT),
            (
                !self.has_domain_in(query),
                if self.is_specialist { UNASKED_SPECIALIST_DOMAIN } else { UNASKED_DOMAIN },
            ),
        ];
        let unasked = self.verb.iter().filter(|term| !is_asked(term));
        let unasked =
            unasked.map(|term| if VOCABULARY.objects.contains(term) { UNASKED_OBJECT } else { UNASKED_TERM });
        signs.into_iter().filter_map(|(holds, factor)| holds.then_some(factor)).chain(unasked).product()
    }

    fn shares_lead(&self, query: &Query) -> bool {
        query.lead.as_ref().is_some_and(|lead| {
            self.leads.contains(lead)
                || query.terms[lead].related.iter().any(|term| self.leads.contains(term))
        })
    }

    fn has_domain_in(&self, query: &Query) -> bool {
        self.domain.first().is_some_and(|term| query.meanings.contains(term))
            || self.domain_phrases.iter().any(|phrase| phrase.iter().all(|term| query.means(term)))
    }
}
