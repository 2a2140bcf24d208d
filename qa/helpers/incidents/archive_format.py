# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes archives of version 2, as LOGARCHIVE(5) describes them, many records at a time.

libpcp_import cannot remove an instance, and takes minutes for a week.
"""

import json
import struct
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

import cpmapi
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

DESC, INDOM, LABELS = 1, 2, 3
MAGIC = 0x50052602
META_VOLUME, INDEX_VOLUME = -1, -2
# An offset in a record counts from the start of a PDU, whose header is this much longer.
PDU_WORDS = 2
INDEX_SPACING = 100_000   # bytes of values between two entries, as pmlogger has it
NUMBERS = {cpmapi.PM_TYPE_32: "i4", cpmapi.PM_TYPE_U32: "u4", cpmapi.PM_TYPE_64: "i8",
           cpmapi.PM_TYPE_U64: "u8", cpmapi.PM_TYPE_DOUBLE: "f8"}


class Desc(NamedTuple):
    pmid: int
    type: int
    indom: int
    semantics: int


class Column(NamedTuple):
    """A metric, with a row of values for each record. NaN is none, and a text goes by its index."""
    desc: Desc
    ids: Sequence[int]
    values: Array
    texts: Sequence[str] = ()


def _framed(body: bytes) -> bytes:
    length = struct.pack(">I", len(body) + 8)
    return length + body + length


def _stamp(time: float) -> bytes:
    return struct.pack(">II", *divmod(round(time * 1e6), 10**6))


def read_metadata(archive: Path) -> Iterator[tuple[int, bytes]]:
    """The type and body of each record after the archive's label."""
    data = archive.with_suffix(".meta").read_bytes()
    offset = struct.unpack_from(">I", data)[0]
    while offset < len(data):
        length, kind = struct.unpack_from(">II", data, offset)
        yield kind, data[offset + 8:offset + length - 4]
        offset += length


def parse_desc(body: bytes) -> tuple[str, Desc]:
    *fields, _, _, length = struct.unpack_from(">IiIiIII", body)
    return body[28:28 + length].decode(), Desc(*fields)


def parse_indom(body: bytes) -> int:
    return int(struct.unpack_from(">I", body, 8)[0])


def _text_block(text: str) -> Array:
    data = text.encode() + b"\0"
    header = struct.pack(">I", cpmapi.PM_TYPE_STRING << 24 | len(data) + 4)
    return np.frombuffer(header + data + b"~" * (-len(data) % 4), ">u4")


class _Values:
    """The values that a column has, in the order of the records."""

    def __init__(self, column: Column) -> None:
        present = ~np.isnan(column.values)
        self.column = column
        self.counts = present.sum(axis=1)
        self.records, positions = np.nonzero(present)
        self.ids = np.array(column.ids, np.int64)[positions]
        self.values = column.values[present]
        self.firsts = (np.cumsum(self.counts) - self.counts)[self.records]
        self.set_words = 2 + (self.counts > 0) + 2 * self.counts
        self.blocks = [_text_block(text) for text in column.texts]
        if column.desc.type == cpmapi.PM_TYPE_STRING:
            self.sizes = np.array([len(each) for each in self.blocks], int)[self.values.astype(int)]
        else:
            self.sizes = np.full(len(self.ids), 3 if NUMBERS[column.desc.type][1] == "8" else 0)
        self.block_words = np.bincount(self.records, self.sizes, len(present)).astype(int)

    def store(self, words: Array, starts: Array, sets: Array, blocks: Array) -> None:
        """The last three say where each record, its value set and its first block begin."""
        kind = self.column.desc.type
        words[sets] = self.column.desc.pmid
        words[sets + 1] = self.counts
        pairs = sets[self.records] + 3 + 2 * (np.arange(len(self.ids)) - self.firsts)
        words[pairs] = self.ids
        if not self.sizes.any():
            words[pairs + 1] = self.values
            return
        words[sets[self.counts > 0] + 2] = cpmapi.PM_VAL_DPTR
        before = np.cumsum(self.sizes) - self.sizes
        places = blocks[self.records] + before - before[self.firsts]
        words[pairs + 1] = places - starts[self.records] + PDU_WORDS
        if kind == cpmapi.PM_TYPE_STRING:
            for index, block in enumerate(self.blocks):
                words[places[self.values == index, None] + np.arange(len(block))] = block
            return
        bits = self.values.astype(NUMBERS[kind]).view("u8")
        words[places] = kind << 24 | 12
        words[places + 1] = bits >> 32
        words[places + 2] = bits


def pack_records(times: Array, columns: list[Column]) -> list[tuple[float, bytes]]:
    packed = [_Values(column) for column in columns]
    set_words = 4 + np.sum([each.set_words for each in packed], axis=0)
    lengths = set_words + np.sum([each.block_words for each in packed], axis=0) + 1
    ends = np.cumsum(lengths)
    starts = ends - lengths
    words = np.zeros(ends[-1], np.uint32)
    words[starts] = words[ends - 1] = 4 * lengths
    words[starts + 1], words[starts + 2] = np.divmod(np.round(times * 1e6).astype(int), 10**6)
    words[starts + 3] = len(columns)
    sets, blocks = starts + 4, starts + set_words
    for each in packed:
        each.store(words, starts, sets, blocks)
        sets, blocks = sets + each.set_words, blocks + each.block_words
    stored = words.astype(">u4")
    return [(time, stored[start:end].tobytes()) for time, start, end in zip(times, starts, ends)]


def mark_record(time: float) -> tuple[float, bytes]:
    return time, _framed(_stamp(time) + bytes(4))


def indom_record(time: float, indom: int, instances: dict[int, str]) -> tuple[float, bytes]:
    names = [name.encode() + b"\0" for name in instances.values()]
    offsets = np.cumsum([0, *map(len, names)])[:-1]
    numbers = np.array([indom, len(names), *instances, *offsets], ">u4").tobytes()
    return time, _framed(struct.pack(">I", INDOM) + _stamp(time) + numbers + b"".join(names))


def _host_labels(host: str) -> bytes:
    text = json.dumps({"hostname": host}, separators=(",", ":")).encode()
    return (struct.pack(">IiIiI", cpmapi.PM_LABEL_CONTEXT, -1, 1, -1, len(text)) + text
            + struct.pack(">IHBBHH", 1, 2, 8, cpmapi.PM_LABEL_CONTEXT, 12, len(text) - 13))


class Archive:
    """Begins with the metadata of another archive, which it gives its own host and time."""

    def __init__(self, path: Path, host: str, zone: str, start: float,
                 metadata: list[tuple[int, bytes]]) -> None:
        self._files = [Path(f"{path}.{suffix}") for suffix in ("meta", "0", "index")]
        for file, volume in zip(self._files, (META_VOLUME, 0, INDEX_VOLUME)):
            file.write_bytes(_framed(struct.pack(">II8si64s40s", MAGIC, 4321, _stamp(start), volume,
                                                 host.encode(), zone.encode())))
        self._index(start)
        with self._files[0].open("ab") as meta:
            for kind, body in metadata:
                if kind == LABELS and body[8:12] == struct.pack(">I", cpmapi.PM_LABEL_CONTEXT):
                    body = body[:8] + _host_labels(host)
                if kind in (INDOM, LABELS):
                    body = _stamp(start) + body[8:]
                meta.write(_framed(struct.pack(">I", kind) + body))

    def append(self, indoms: list[tuple[float, bytes]], records: list[tuple[float, bytes]]) -> None:
        """The last record is always in the index."""
        self._write(self._files[0], sorted(indoms))
        unindexed: list[tuple[float, bytes]] = []
        size = 0
        for number, record in enumerate(sorted(records), 1):
            if size > INDEX_SPACING or number == len(records):
                self._write(self._files[1], unindexed)
                self._index(record[0])
                unindexed, size = [], 0
            unindexed.append(record)
            size += len(record[1])
        self._write(self._files[1], unindexed)

    @staticmethod
    def _write(file: Path, records: list[tuple[float, bytes]]) -> None:
        with file.open("ab") as output:
            output.writelines(record for _, record in records)

    def _index(self, time: float) -> None:
        sizes = [file.stat().st_size for file in self._files[:2]]
        self._write(self._files[2], [(time, _stamp(time) + struct.pack(">III", 0, *sizes))])
