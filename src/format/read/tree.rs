//! Conversations whose records name their parents.

use foldhash::HashMap;

use super::{Input, Item, Position};
use crate::Result;

/// One node of a conversation's tree. It need not hold any item.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: String,
    pub parent: Option<String>,
    pub items: Vec<Item>,
}

impl Input<'_> {
    /// Pushes every path of a tree, and makes current the one that ends at the node `current`, or else
    /// at the last node. Give siblings oldest first; a parent may come after its child.
    ///
    /// A node whose parent is missing follows the node before it, and a cycle is cut at its first
    /// node, so that no message is dropped. `at` is where the tree stands, for naming such flaws.
    pub fn push_tree(
        &mut self,
        at: Position,
        nodes: Vec<Node>,
        current: Option<&str>,
    ) -> Result<()> {
        let numbers: HashMap<&str, usize> = nodes.iter().map(|node| &*node.id).zip(0..).collect();
        let current = current.and_then(|id| numbers.get(id).copied());
        let current = current.or(nodes.len().checked_sub(1));
        let mut parents = Vec::with_capacity(nodes.len());
        for (number, node) in nodes.iter().enumerate() {
            let at = node.items.first().map_or(at, |item| item.at);
            parents.push(node.parent.as_deref().and_then(|id| {
                numbers.get(id).copied().or_else(|| {
                    self.warn(at, format_args!("the parent {id:?} of {:?} is missing", node.id));
                    number.checked_sub(1)
                })
            }));
        }
        for number in cut_cycles(&mut parents) {
            self.warn(at, format_args!("{:?} is its own ancestor", nodes[number].id));
        }

        let mut children = vec![Vec::new(); nodes.len()];
        let mut waiting = Vec::new();
        for (number, parent) in parents.iter().enumerate().rev() {
            parent.map_or(&mut waiting, |parent| &mut children[parent]).push(number);
        }
        let start = self.here();
        let mut places = vec![start; nodes.len()];
        let mut items: Vec<Vec<Item>> = nodes.into_iter().map(|node| node.items).collect();
        while let Some(number) = waiting.pop() {
            self.go_back(parents[number].map_or(start, |parent| places[parent]))?;
            for item in items[number].drain(..) {
                self.push(item)?;
            }
            places[number] = self.here();
            waiting.append(&mut children[number]);
        }
        self.go_back(current.map_or(start, |number| places[number]))
    }
}

/// Hangs the first node of each cycle on the nearest earlier node that leads to a root, and returns
/// those nodes.
fn cut_cycles(parents: &mut [Option<usize>]) -> Vec<usize> {
    let mut cut = Vec::new();
    let mut reached_from = vec![None; parents.len()];
    for start in 0..parents.len() {
        let mut next = Some(start);
        while let Some(number) = next.filter(|&number| reached_from[number].is_none()) {
            reached_from[number] = Some(start);
            next = parents[number];
        }
        if let Some(number) = next.filter(|&number| reached_from[number] == Some(start)) {
            // Every node before `start` is known to lead to a root.
            parents[number] = start.checked_sub(1);
            cut.push(number);
        }
    }
    cut
}
