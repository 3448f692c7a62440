//! The rows of the picker: the prompts, the steps of those that are open, and the end.
//!
//! A row is the index of its turn, which is also how many turns stay if it is chosen.

use convo::history::rewind::{Point, Timeline, is_prompt};

pub struct List {
    pub timeline: Timeline,
    /// The rows that show when all are closed: the first turn, each prompt, and the end.
    heads: Vec<usize>,
    pub rows: Vec<usize>,
    /// The position of the selected row among `rows`.
    pub cursor: usize,
    /// The position of the first row on the screen.
    top: usize,
}

impl List {
    /// It starts at the last prompt.
    pub fn new(timeline: Timeline) -> Self {
        let turns = &timeline.turns;
        let is_head = |&row: &usize| row == 0 || turns.get(row).is_none_or(is_prompt);
        let heads: Vec<usize> = (0..=turns.len()).filter(is_head).collect();
        Self { timeline, cursor: heads.len().saturating_sub(2), rows: heads.clone(), heads, top: 0 }
    }

    pub fn selected(&self) -> usize {
        self.rows[self.cursor]
    }

    pub fn point(&self) -> Point {
        self.timeline.point(self.selected())
    }

    /// The prompt that a row belongs to, and the steps that follow it.
    pub fn group(&self, row: usize) -> std::ops::Range<usize> {
        let next = self.heads.partition_point(|&head| head <= row);
        self.heads[next - 1]..self.heads.get(next).copied().unwrap_or(row + 1)
    }

    pub fn is_open(&self, row: usize) -> bool {
        let group = self.group(row);
        group.len() > 1 && self.rows.binary_search(&(group.start + 1)).is_ok()
    }

    pub fn step(&mut self, rows: isize) {
        self.cursor = self.cursor.saturating_add_signed(rows).min(self.rows.len() - 1);
    }

    /// Selects a row, and opens its prompt if that hides it.
    pub fn select(&mut self, row: usize) {
        if self.rows.binary_search(&row).is_err() {
            self.open(row);
        }
        self.cursor = self.rows.partition_point(|&earlier| earlier < row);
    }

    pub fn open(&mut self, row: usize) {
        if !self.is_open(row) {
            let steps = self.group(row).skip(1);
            let at = self.rows.partition_point(|&earlier| earlier <= row);
            self.rows.splice(at..at, steps);
        }
    }

    /// Hides the steps around the selected row, and selects their prompt.
    pub fn close(&mut self) {
        let group = self.group(self.selected());
        self.rows.retain(|row| *row == group.start || !group.contains(row));
        self.select(group.start);
    }

    /// Scrolls no more than it must to show the selected row and a few around it. Returns what shows.
    pub fn scroll(&mut self, height: usize) -> std::ops::Range<usize> {
        let margin = (height.saturating_sub(1) / 2).min(3);
        let lowest = (self.cursor + margin + 1).saturating_sub(height);
        self.top = self.top.max(lowest).min(self.cursor.saturating_sub(margin));
        self.top = self.top.min(self.rows.len().saturating_sub(height));
        self.top..(self.top + height).min(self.rows.len())
    }
}
