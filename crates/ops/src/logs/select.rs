//! Picks lines from a log that arrives out of order (stdout first, then stderr), in bounded memory.

use std::collections::BTreeSet;

use super::line::Line;

/// Keeps the newest lines that it is offered.
pub(super) struct Newest {
    lines: BTreeSet<Line>,
    count: usize,
}

impl Newest {
    pub fn new(count: usize) -> Self {
        Self {
            lines: BTreeSet::new(),
            count,
        }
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
        Self {
            matches,
            width,
            stretches: (0..=matches.len()).map(stretch).collect(),
        }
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

    /// The runs of lines that follow one another in the log.
    pub fn into_passages(self) -> Vec<Vec<Line>> {
        let (mut passages, mut passage) = (Vec::new(), Vec::new());
        for Stretch { length, head, tail } in self.stretches {
            let tail = tail.into_sorted();
            let has_gap = length > head.len() + tail.len();
            passage.extend(head);
            if has_gap {
                passages.push(std::mem::take(&mut passage));
            }
            passage.extend(tail);
        }
        passages
            .into_iter()
            .chain([passage])
            .filter(|passage| !passage.is_empty())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn context_follows_time_whatever_the_order_of_arrival() {
        let matches = [Line::at(5, ""), Line::at(7, ""), Line::at(20, "")];
        let mut seconds: Vec<i64> = (1..=30).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut seconds);
        let mut context = Context::new(&matches, 2);
        seconds
            .into_iter()
            .for_each(|second| context.offer(Line::at(second, "")));
        let seconds =
            |passage: &Vec<Line>| passage.iter().map(|line| line.sequence).collect::<Vec<_>>();
        let passages: Vec<_> = context.into_passages().iter().map(seconds).collect();
        assert_eq!(
            passages,
            [vec![3, 4, 5, 6, 7, 8, 9], vec![18, 19, 20, 21, 22]]
        );
    }
}
