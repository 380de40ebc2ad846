//! Binds every entry to an operation of a document, and derives actions for the operations left over.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use crate::action::{Action, Actions};
use crate::document::{Document, Generation, Operation};
use crate::entry::{Entry, OperationName};
use crate::{derive, table};

pub(crate) fn bind(document: &Document) -> Actions {
    let mut binder = Binder {
        document,
        actions: Actions::new(),
        known: HashSet::new(),
    };
    table::entries().for_each(|(id, entry)| binder.bind(id, entry));
    binder.derive_the_rest();
    binder.actions
}

struct Binder<'d> {
    document: &'d Document,
    actions: Actions,
    /// The operations and verbs that some entry names.
    known: HashSet<(&'d str, Option<&'d str>)>,
}

impl<'d> Binder<'d> {
    fn bind(&mut self, id: String, entry: &'static Arc<Entry>) {
        let matches: Vec<_> = entry
            .op
            .iter()
            .filter_map(|name| self.resolve(name))
            .collect();
        self.known.extend(
            matches
                .iter()
                .map(|(operation, verb)| (operation.id.as_str(), *verb)),
        );
        let socket = entry
            .socket
            .as_ref()
            .map(|path| format!("{}{path}", self.document.generation.host_path()));
        let bound = match socket {
            Some(path) => Some((Arc::new(Operation::socket(path)), None)),
            None => matches
                .first()
                .map(|(operation, verb)| (Arc::clone(operation), *verb)),
        };
        self.add(id, Arc::clone(entry), bound);
    }

    fn resolve(
        &self,
        name: &'static OperationName,
    ) -> Option<(&'d Arc<Operation>, Option<&'d str>)> {
        let applies = name.applies_to(self.document.generation);
        let operation = self.document.operations.get(&name.id).filter(|_| applies)?;
        let verb = name.verb.as_deref();
        let fits = verb.map_or(operation.verbs.is_empty(), |verb| {
            operation.verbs.iter().any(|known| known == verb)
        });
        fits.then_some((operation, verb))
    }

    fn derive_the_rest(&mut self) {
        for operation in self
            .document
            .operations
            .values()
            .filter(|op| !table::is_skipped(&op.id))
        {
            let verbs = operation.verbs.iter().map(|verb| Some(verb.as_str()));
            for verb in verbs.chain(operation.verbs.is_empty().then_some(None)) {
                if !self.known.contains(&(operation.id.as_str(), verb)) {
                    let (mut id, entry) = derive::derive(operation, verb);
                    while self.actions.contains_key(&id) {
                        id.push_str("_derived");
                    }
                    self.add(id, Arc::new(entry), Some((Arc::clone(operation), verb)));
                }
            }
        }
    }

    fn add(
        &mut self,
        id: String,
        entry: Arc<Entry>,
        bound: Option<(Arc<Operation>, Option<&str>)>,
    ) {
        let unbound = (bound.is_none() && !entry.op.is_empty()).then(|| why_unbound(&entry));
        let (operation, verb) = bound.unzip();
        let action = Action {
            id: id.clone(),
            entry,
            operation,
            verb: verb.flatten().map(str::to_owned),
            unbound,
            components: Arc::clone(&self.document.components),
            signature: OnceLock::new(),
        };
        self.actions.insert(id, Arc::new(action));
    }
}

/// Says which versions have the action, and what can stand in for it.
fn why_unbound(entry: &Entry) -> String {
    let has_it = |generation: Generation| {
        let mut names = entry.op.iter();
        names.any(|name| name.applies_to(generation) && generation.has(&name.id))
    };
    let is_of_2_x = entry.op.iter().all(|name| !name.applies_to(Generation::V3));
    let versions = match (has_it(Generation::V2), has_it(Generation::V3)) {
        (true, true) => "2.8 and 3.0 have one",
        (true, false) => "2.8 has one",
        (false, true) => "3.0 has one",
        (false, false) if is_of_2_x => "only versions before 2.8 have one",
        (false, false) => "only versions after 3.0.1 have one",
    };
    let reason = format!("this version of Arcane has no operation for it ({versions})");
    match entry.instead.join("` or `") {
        others if others.is_empty() => reason,
        others => format!("{reason}; call `{others}` instead"),
    }
}
