//! Picks lines from a log that arrives out of order (stdout first, then stderr), in bounded memory.

use std::collections::BTreeSet;

use super::Line;

/// A line to show, with its place in the whole log if that is known.
#[derive(Debug)]
pub(super) struct Shown {
    pub line: Line,
    pub number: Option<usize>,
}

/// Keeps the newest lines that it is offered.
pub(super) struct Newest {
    lines: BTreeSet<Line>,
    count: usize,
}

impl Newest {
    pub fn new(count: usize) -> Self {
        Self { lines: BTreeSet::new(), count }
    }

    pub fn offer(&mut self, line: Line) {
        self.lines.insert(line);
        if self.lines.len() > self.count {
            self.lines.pop_first();
        }
    }

    pub fn into_sorted(self) -> Vec<Line> {
        self.lines.into_iter().collect()
    }
}

/// Keeps the lines around some matches. The matches cut the log into stretches, each of which begins with one.
pub(super) struct Context<'m> {
    matches: &'m [Line],
    width: usize,
    stretches: Vec<Stretch>,
}

struct Stretch {
    length: usize,
    head: BTreeSet<Line>,
    tail: Newest,
}

impl<'m> Context<'m> {
    pub fn new(matches: &'m [Line], width: usize) -> Self {
        let stretch = |index| Stretch {
            length: 0,
            head: BTreeSet::new(),
            tail: Newest::new(if index < matches.len() { width } else { 0 }),
        };
        Self { matches, width, stretches: (0..=matches.len()).map(stretch).collect() }
    }

    pub fn offer(&mut self, line: Line) {
        let index = self.matches.partition_point(|found| *found <= line);
        let head_length = if index == 0 { 0 } else { 1 + self.width };
        let stretch = &mut self.stretches[index];
        stretch.length += 1;
        stretch.head.insert(line);
        if stretch.head.len() > head_length
            && let Some(displaced) = stretch.head.pop_last()
        {
            stretch.tail.offer(displaced);
        }
    }

    pub fn into_shown(self) -> Vec<Shown> {
        let (mut shown, mut start) = (Vec::new(), 1);
        for Stretch { length, head, tail } in self.stretches {
            let tail = tail.into_sorted();
            let numbered = (start..).zip(head).chain((start + length - tail.len()..).zip(tail));
            shown.extend(numbered.map(|(number, line)| Shown { line, number: Some(number) }));
            start += length;
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::line;
    use super::*;

    #[test]
    fn context_and_line_numbers_follow_time_whatever_the_order_of_arrival() {
        let matches = [line(5, ""), line(7, ""), line(20, "")];
        let mut seconds: Vec<i64> = (1..=30).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut seconds);
        let mut context = Context::new(&matches, 2);
        seconds.into_iter().for_each(|second| context.offer(line(second, "")));
        let shown: Vec<_> = context
            .into_shown()
            .iter()
            .map(|shown| (shown.line.sequence, shown.number.unwrap() as i64))
            .collect();
        assert_eq!(shown, [3, 4, 5, 6, 7, 8, 9, 18, 19, 20, 21, 22].map(|second| (second, second)));
    }
}
