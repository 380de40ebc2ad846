//! How often find puts the right action first, on queries that were written apart from the entries.

#![cfg(test)]

use arcane_core::catalog::{Catalog, Generation};
use arcane_core::{Json, Policy, find};

/// The rank of the first right action for each query. Every entry competes, whichever version has it.
fn ranks(queries: &str) -> Vec<usize> {
    let catalog = Catalog::built_in(Generation::V3);
    let rank = |(query, ids): (&str, &str)| {
        let ids: Vec<&str> = ids.split(' ').collect();
        ids.iter().for_each(|id| assert!(catalog.get(id).is_some(), "{id} is no action"));
        let ranked: Vec<&str> = find::rank(&catalog, query).map(|action| action.id()).collect();
        let rank = ranked.iter().position(|id| ids.contains(id)).map_or(usize::MAX, |index| index + 1);
        if rank > 1 {
            println!("{query:?} wants {ids:?} (rank {rank}), gets {:?}", &ranked[..ranked.len().min(3)]);
        }
        rank
    };
    queries.lines().filter_map(|line| line.split_once('\t')).map(rank).collect()
}

/// `FIND_QUERIES=file` measures another set in the same format.
#[test]
fn the_right_action_is_first_for_90_percent_and_among_five_for_98() {
    let other = std::env::var("FIND_QUERIES").map(|path| std::fs::read_to_string(path).unwrap());
    let ranks = ranks(other.as_deref().unwrap_or(include_str!("data/queries.tsv")));
    let share = |worst: usize| {
        100.0 * ranks.iter().filter(|rank| **rank <= worst).count() as f64 / ranks.len() as f64
    };
    println!("{} queries: {:.1}% first, {:.1}% among five", ranks.len(), share(1), share(5));
    assert!(ranks.len() >= 200 && share(1) >= 90.0 && share(5) >= 98.0);
}

#[test]
fn a_query_that_matches_nothing_gets_the_domains() {
    let answer = find::answer(&Catalog::built_in(Generation::V3), &Policy::default(), "xyzzy plugh", 5);
    assert!(answer.list("results").is_empty() && answer.text("domains").contains("volume_backup"));
}
