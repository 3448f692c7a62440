//! Gives a damaged WAL of SQLite's new checksums.
//!
//! Each frame's checksum builds on the one before, so SQLite drops all that follows one flipped bit. Most
//! frames hold a page that a later one replaces, and a flip that does matter fails the row's own check.

/// Both headers end in a salt and a checksum, of eight bytes each.
const HEADER: usize = 32;
const FRAME_HEADER: usize = 24;
const PAGE_SIZE_AT: usize = 8;

/// Makes the header and the frames valid, through the last that has the header's salt. Any after that
/// are left over from before a checkpoint.
pub fn reseal(wal: &mut [u8]) {
    let Some((header, frames)) = wal.split_first_chunk_mut::<HEADER>() else { return };
    let page_size = u32::from_be_bytes(header[PAGE_SIZE_AT..].as_chunks().0[0]) as usize;
    let word = if header[3] & 1 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let add = |sum: [u32; 2], bytes: &[u8]| {
        let pairs = bytes.as_chunks().0.as_chunks().0.iter();
        pairs.fold(sum, |[first, second], &[one, other]| {
            let first = first.wrapping_add(word(one)).wrapping_add(second);
            [first, second.wrapping_add(word(other)).wrapping_add(first)]
        })
    };
    let (summed, checksum) = header.split_at_mut(HEADER - 8);
    let (salt, mut sum) = (&summed[HEADER - 16..], add([0, 0], summed));
    checksum.copy_from_slice(sum.map(u32::to_be_bytes).as_flattened());

    let mut frames = Vec::from_iter(frames.chunks_exact_mut(FRAME_HEADER + page_size));
    let last = frames.iter().rposition(|frame| frame[8..16] == *salt);
    for frame in &mut frames[..last.map_or(0, |last| last + 1)] {
        sum = add(add(sum, &frame[..8]), &frame[FRAME_HEADER..]);
        frame[8..16].copy_from_slice(salt);
        frame[16..FRAME_HEADER].copy_from_slice(sum.map(u32::to_be_bytes).as_flattened());
    }
}
