//! Finds boxes without reading those around them.

use mp4_atom::{Atom, FourCC, Header, ReadFrom};

use crate::demux::{Parsed, Reader};

const HEADER_BYTES: u64 = 8;

/// A run of the file's bytes.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) start: u64,
    pub(super) end: u64,
}

impl Span {
    pub(super) const FILE: Self = Self { start: 0, end: i64::MAX as u64 };

    /// Takes the first box off, and returns its kind and its body.
    pub(super) fn next_box(&mut self, reader: &mut Reader) -> Parsed<Option<(FourCC, Self)>> {
        if self.end.saturating_sub(self.start) < HEADER_BYTES {
            return Ok(None);
        }
        reader.go_to(self.start)?;
        let Some(Header { kind, size }) = ReadFrom::read_from(reader)? else { return Ok(None) };
        let start = reader.position();
        self.start = size.map_or(self.end, |size| start.saturating_add(size as u64).min(self.end));
        Ok(Some((kind, Self { start, end: self.start.max(start) })))
    }

    /// Takes boxes off up to one of this kind, and returns its body.
    pub(super) fn next_of(
        &mut self,
        reader: &mut Reader,
        kind: impl Into<FourCC>,
    ) -> Parsed<Option<Self>> {
        let wanted = kind.into();
        while let Some((kind, body)) = self.next_box(reader)? {
            if kind == wanted {
                return Ok(Some(body));
            }
        }
        Ok(None)
    }

    pub(super) fn find(
        mut self,
        reader: &mut Reader,
        kind: impl Into<FourCC>,
    ) -> Parsed<Option<Self>> {
        self.next_of(reader, kind)
    }

    pub(super) fn require(self, reader: &mut Reader, kind: impl Into<FourCC>) -> Parsed<Self> {
        let kind = kind.into();
        self.find(reader, kind)?.ok_or_else(|| missing(kind))
    }

    pub(super) fn bytes(self, reader: &mut Reader) -> Parsed<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.go_to(self.start)?;
        reader.append(self.end.saturating_sub(self.start), &mut bytes).map(|()| bytes)
    }

    /// Takes boxes off up to a `T`, and parses that. `T` holds no boxes itself, since `mp4_atom` would
    /// follow them to any depth.
    pub(super) fn next_child<T: Atom>(&mut self, reader: &mut Reader) -> Parsed<Option<T>> {
        let Some(body) = self.next_of(reader, T::KIND)? else { return Ok(None) };
        let parsed = T::decode_body(&mut &body.bytes(reader)?[..]);
        Ok(Some(parsed.map_err(|error| format!("its `{}` box is malformed: {error}", T::KIND))?))
    }

    pub(super) fn child<T: Atom>(mut self, reader: &mut Reader) -> Parsed<Option<T>> {
        self.next_child(reader)
    }

    pub(super) fn require_child<T: Atom>(self, reader: &mut Reader) -> Parsed<T> {
        self.child(reader)?.ok_or_else(|| missing(T::KIND))
    }

    pub(super) fn after(self, bytes: u64) -> Self {
        Self { start: self.start + bytes, ..self }
    }
}

fn missing(kind: FourCC) -> Box<dyn std::error::Error> {
    format!("it has no `{kind}` box").into()
}
