//! Which actions find ranks first, and what its answer holds.
//!
//! The two sets of queries in `data/` are model-labelled, and were written apart from the entries.
//! The search was then tuned on `queries.tsv`.

#![cfg(test)]

use arcane_catalog::{Catalog, Generation};
use arcane_catalog::{Policy, find};
use arcane_common::Json;

const TUNED_ON: &str = include_str!("data/queries.tsv");

/// The rank of the first right action for each query. Every entry competes, whichever version has it.
fn ranks(queries: &str) -> Vec<usize> {
    let catalog = Catalog::built_in(Generation::V3);
    let rank = |(query, ids): (&str, &str)| {
        let ids: Vec<&str> = ids.split(' ').collect();
        ids.iter()
            .for_each(|id| assert!(catalog.get(id).is_some(), "{id} is no action"));
        let ranked: Vec<&str> = catalog
            .search()
            .rank(query)
            .map(|action| action.id())
            .collect();
        let rank = ranked
            .iter()
            .position(|id| ids.contains(id))
            .map_or(usize::MAX, |index| index + 1);
        if rank > 1 {
            println!(
                "{query:?} wants {ids:?} (rank {rank}), gets {:?}",
                &ranked[..ranked.len().min(3)]
            );
        }
        rank
    };
    queries
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .map(rank)
        .collect()
}

#[track_caller]
fn check_accuracy(queries: &str, first: f64, among_five: f64) {
    let ranks = ranks(queries);
    let share = |worst: usize| {
        100.0 * ranks.iter().filter(|rank| **rank <= worst).count() as f64 / ranks.len() as f64
    };
    println!(
        "{} queries: {:.1}% first, {:.1}% among five",
        ranks.len(),
        share(1),
        share(5)
    );
    assert!(ranks.len() >= 200);
    assert!(share(1) >= first);
    assert!(share(5) >= among_five);
}

/// `FIND_QUERIES=file` measures another set in the same format.
#[test]
fn the_right_action_is_first_for_98_percent_of_the_queries_that_were_tuned_on() {
    let other = std::env::var("FIND_QUERIES").map(|path| std::fs::read_to_string(path).unwrap());
    check_accuracy(other.as_deref().unwrap_or(TUNED_ON), 98.0, 99.5);
}

#[test]
fn the_right_action_is_first_for_88_percent_of_queries_that_were_not() {
    check_accuracy(include_str!("data/held-out.tsv"), 88.0, 97.0);
}

#[test]
fn a_query_that_matches_nothing_gets_the_domains() {
    let answer =
        Catalog::built_in(Generation::V3)
            .search()
            .answer(&Policy::default(), "xyzzy plugh", 5);
    assert!(answer.list("results").is_empty());
    assert!(answer.text("domains").contains("volume_backup"));
}

#[test]
fn the_form_of_a_query_chooses_among_siblings() {
    let catalog = Catalog::built_in(Generation::V3);
    for (query, id) in [
        ("show the network", "network.get"),
        ("show the networks", "network.list"),
        ("docker network inspect", "network.get"),
        ("restart the stack", "project.restart"),
        ("delete the stack", "project.destroy"),
        ("delete the swarm stack", "swarm_stack.delete"),
        ("shut the wiki container down", "container.stop"),
        ("restart the keycloak container", "container.restart"),
        ("delete the unused network", "network.delete"),
        ("delete the unused networks", "network.prune"),
        ("show the activity", "activity.get"),
        ("delete redis:7", "image.delete"),
        ("read app.ini in the volume", "volume.read_file"),
        ("read compose.yaml", "project.compose"),
        ("unset SMTP_HOST in the project", "project.set_env"),
        ("how do I delete a volume", "volume.delete"),
        ("what is wrong", "fleet.overview"),
        ("what is wrong with miniflux", "project.diagnose"),
        ("restart the stack without pulling", "project.restart"),
        ("pull the stack without restarting", "project.pull"),
        ("restart policy of the container", "container.get"),
        ("docker service ps miniflux", "swarm_service.tasks"),
        ("lsit netwroks", "network.list"),
        ("volume_backup.files", "volume_backup.files"),
    ] {
        assert_eq!(
            catalog
                .search()
                .rank(query)
                .next()
                .map(|action| action.id()),
            Some(id),
            "{query}"
        );
    }
}

#[test]
fn every_action_is_first_for_its_summary_and_for_the_words_of_its_id() {
    let catalog = Catalog::built_in(Generation::V3);
    let mut queries = String::new();
    for action in catalog.actions() {
        let [domain, verb] = [action.domain(), action.verb()].map(|half| half.replace('_', " "));
        for query in [
            format!("{domain} {verb}"),
            format!("{verb} {domain}"),
            action.entry().summary.clone(),
        ] {
            queries += &format!("{query}\t{}\n", action.id());
        }
    }
    assert_eq!(ranks(&queries).into_iter().max(), Some(1));
}

#[test]
fn names_are_not_taken_for_typing_mistakes() {
    let catalog = Catalog::built_in(Generation::V3);
    for name in [
        "blog", "plex", "jellyfin", "loki", "shop", "wiki", "redis", "bob", "größe",
    ] {
        assert_eq!(catalog.search().rank(name).count(), 0, "{name}");
    }
}

#[test]
fn an_answer_leaves_out_matches_far_weaker_than_the_first() {
    let catalog = Catalog::built_in(Generation::V3);
    let query = "network topology diagram";
    let answer = catalog.search().answer(&Policy::default(), query, 5);
    assert!(catalog.search().rank(query).count() > 5);
    assert_eq!(answer.list("results").len(), 1);
}

/// That is about 600 tokens, since JSON of this kind takes more than three characters to each.
#[test]
fn an_answer_has_at_most_2000_characters() {
    let catalog = Catalog::built_in(Generation::V3);
    for (query, _) in TUNED_ON.lines().filter_map(|line| line.split_once('\t')) {
        let answer = catalog
            .search()
            .answer(&Policy::default(), query, find::DEFAULT_LIMIT);
        let text = serde_json::to_string(&answer).unwrap();
        assert!(text.len() <= 2000, "{query}: {text}");
    }
}
