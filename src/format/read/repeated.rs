//! Arrays that a log writes out again and again as they grow. The original keeps each as a change to
//! the one before, and so takes space in proportion to the last.

use std::ops::Range;

use bytes::Bytes;

use super::Sink;
use crate::Result;
use crate::format::json::Json;
use crate::object::{List, ListId, Piece};

/// One such array, as it was last written.
#[derive(Default)]
pub(super) struct Repeated {
    list: Option<ListId>,
    items: Vec<Bytes>,
}

impl Repeated {
    /// The piece for the items of `array`, and where in `text` they stand. `None` unless `array` is
    /// within `text`, and has the same bytes between every two items.
    pub fn piece(
        &mut self,
        sink: &mut dyn Sink,
        text: &[u8],
        array: Json,
    ) -> Result<Option<(Range<usize>, Piece)>> {
        let span = |item: &Json| {
            let start = text.element_offset(item.raw().as_bytes().first()?)?;
            Some(start..start + item.raw().len())
        };
        let spans: Vec<Range<usize>> = array.items().iter().map_while(span).collect();
        let mut gaps = spans.array_windows().map(|[one, next]| &text[one.end..next.start]);
        let Some(separator) = gaps.next().filter(|&first| gaps.all(|gap| gap == first)) else {
            return Ok(None);
        };
        let items = spans.iter().map(|span| &text[span.clone()]);
        let kept = self.items.iter().zip(items.clone()).take_while(|(old, new)| old == new).count();
        let list = match self.list {
            Some(list) if kept == spans.len() && kept == self.items.len() => list,
            previous => {
                self.items.truncate(kept);
                self.items.extend(items.skip(kept).map(Bytes::copy_from_slice));
                let appended = self.items[kept..].iter().map(|item| sink.put_blob(item.clone()));
                let appended = appended.collect::<Result<_>>()?;
                sink.put_list(&List {
                    previous: previous.filter(|_| kept > 0),
                    kept: kept as u64,
                    appended,
                })?
            }
        };
        self.list = Some(list);
        let whole = spans[0].start..spans[spans.len() - 1].end;
        Ok(Some((whole, Piece::List { list, separator: separator.to_vec() })))
    }
}
