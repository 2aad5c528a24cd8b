//! Serializes values through one small buffer, without building the payload in memory.

use std::{
    io::{self, Write},
    mem,
};

use crc32fast::Hasher;
use ndarray::ArrayView2;

use super::{
    FileKind, Number,
    container::{self, FileTip, HEADER_LEN, IO_BLOCK_BYTES},
    swap_if_big_endian,
};

/// Writes the header, the payload that `encode` produces, and its checksum.
pub(super) fn write_file(
    writer: &mut dyn Write,
    kind: FileKind,
    encode: &dyn Fn(&mut Encoder<'_>),
) -> io::Result<FileTip> {
    let mut dry_run = Encoder::default();
    encode(&mut dry_run);
    let len = dry_run.len + (HEADER_LEN + size_of::<u32>()) as u64;

    let mut out = Encoder {
        writer: Some(&mut *writer),
        buffer: Vec::with_capacity(len.min(IO_BLOCK_BYTES as u64) as usize + size_of::<u64>()),
        payload_start: HEADER_LEN,
        ..Encoder::default()
    };
    out.buffer.extend(container::encode(kind, dry_run.len));
    encode(&mut out);
    assert_eq!(out.len, dry_run.len, "`encode` is deterministic");
    out.error.map_or(Ok(()), Err)?;
    out.checksum.update(&out.buffer[out.payload_start..]);
    let (checksum, mut tail) = (out.checksum.finalize(), out.buffer);
    tail.extend(checksum.to_le_bytes());
    writer.write_all(&tail)?;
    writer.flush().map(|()| FileTip { len, checksum })
}

/// Writes a payload. The first I/O error is deferred to the end, so the methods are infallible.
#[derive(Default)]
pub(crate) struct Encoder<'a> {
    /// `None` in the dry run that measures `len`.
    writer: Option<&'a mut dyn Write>,
    len: u64,
    buffer: Vec<u8>,
    /// The length of the header while it is in `buffer`, and then 0.
    payload_start: usize,
    checksum: Hasher,
    error: Option<io::Error>,
}

impl Encoder<'_> {
    pub(crate) fn write_number<T: Number>(&mut self, value: T) {
        self.write_numbers(&[value]);
    }

    pub(crate) fn write_size(&mut self, value: usize) {
        self.write_number(value as u64);
    }

    pub(crate) fn write_flag(&mut self, value: bool) {
        self.write_number(u8::from(value));
    }

    /// Writes the index of `value` in `variants`, as one byte.
    pub(crate) fn write_variant<T: PartialEq>(&mut self, variants: &[T], value: T) {
        self.write_number(variants.iter().take_while(|&x| *x != value).count() as u8);
    }

    /// Writes `values` without a length prefix. A [`write_size`](Self::write_size) followed by
    /// calls that total that many values decodes as one slice.
    pub(crate) fn write_numbers<T: Number>(&mut self, values: &[T]) {
        self.len += size_of_val(values) as u64;
        self.write_buffered(bytemuck::cast_slice(values), size_of::<T>());
    }

    pub(crate) fn write_slice<T: Number>(&mut self, values: &[T]) {
        self.write_size(values.len());
        self.write_numbers(values);
    }

    pub(crate) fn write_array<T: Number>(&mut self, array: ArrayView2<'_, T>) {
        self.write_size(array.nrows());
        self.write_size(array.ncols());
        match array.as_slice() {
            Some(values) => self.write_numbers(values),
            None => (array.rows().into_iter()).for_each(|row| self.write_numbers(&row.to_vec())),
        }
    }

    pub(crate) fn write_string(&mut self, text: &str) {
        self.write_slice(text.as_bytes());
    }

    pub(crate) fn write_strings(
        &mut self,
        texts: impl IntoIterator<Item: AsRef<str>, IntoIter: Clone>,
    ) {
        let texts = texts.into_iter();
        self.write_size(texts.clone().count());
        let mut end = 0;
        for text in texts.clone() {
            end += text.as_ref().len();
            self.write_size(end);
        }
        self.write_size(end);
        texts.for_each(|text| self.write_numbers(text.as_ref().as_bytes()));
    }

    /// Writes native-endian numbers of `width` bytes each. Every write but the last is one whole
    /// block, because the page cache is faster at aligned offsets.
    #[inline]
    fn write_buffered(&mut self, mut bytes: &[u8], width: usize) {
        while let (Some(writer), None, false) = (&mut self.writer, &self.error, bytes.is_empty()) {
            let start = self.buffer.len();
            let free_len = (IO_BLOCK_BYTES - start).next_multiple_of(width);
            let (numbers, rest) = bytes.split_at(free_len.min(bytes.len()));
            bytes = rest;
            self.buffer.extend_from_slice(numbers);
            swap_if_big_endian(&mut self.buffer[start..], width);
            if let Some(block) = self.buffer.get(..IO_BLOCK_BYTES) {
                self.checksum
                    .update(&block[mem::take(&mut self.payload_start)..]);
                self.error = writer.write_all(block).err();
                self.buffer.drain(..IO_BLOCK_BYTES);
            }
        }
    }
}
