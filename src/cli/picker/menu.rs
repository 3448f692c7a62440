//! What can be done at the selected point.

use convo::history::rewind::{Point, Rewind, is_prompt};

use super::Choice;

pub struct Item {
    pub label: &'static str,
    pub effect: &'static str,
    pub chat: bool,
    files: bool,
    edits_prompt: bool,
}

const ITEMS: [Item; 5] = [
    Item {
        label: "Chat and files",
        effect: "both go back",
        chat: true,
        files: true,
        edits_prompt: false,
    },
    Item {
        label: "Chat only",
        effect: "the files stay as they are",
        chat: true,
        files: false,
        edits_prompt: false,
    },
    Item {
        label: "Files only",
        effect: "the conversation stays as it is",
        chat: false,
        files: true,
        edits_prompt: false,
    },
    Item {
        label: "Edit this prompt",
        effect: "and take the files back",
        chat: true,
        files: true,
        edits_prompt: true,
    },
    Item {
        label: "Edit this prompt only",
        effect: "the files stay as they are",
        chat: true,
        files: false,
        edits_prompt: true,
    },
];

pub struct Menu {
    point: Point,
    pub items: Vec<&'static Item>,
    pub cursor: usize,
    pub on_new_branch: bool,
}

impl Menu {
    /// It offers only what can be done there.
    pub fn at(point: Point, tracks_files: bool) -> Self {
        let has_files = tracks_files && point.has_files();
        let has_prompt = point.next.as_ref().is_some_and(is_prompt);
        let is_offered =
            |item: &&Item| (has_files || !item.files) && (has_prompt || !item.edits_prompt);
        Self {
            items: ITEMS.iter().filter(is_offered).collect(),
            point,
            cursor: 0,
            on_new_branch: false,
        }
    }

    pub fn needs_name(&self) -> bool {
        self.on_new_branch && self.items[self.cursor].chat
    }

    pub fn choose(&self, new_branch: Option<String>) -> Choice {
        let Item { chat, files, edits_prompt, .. } = *self.items[self.cursor];
        let how = Rewind { chat, files, prompt: None, new_branch };
        Choice { point: self.point.clone(), how, edits_prompt }
    }
}
