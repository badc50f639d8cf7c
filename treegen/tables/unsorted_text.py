"""A file's column of texts that seldom repeat, such as identifiers, which learning mostly leaves out."""

from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from treegen.rules.runtime.table import Column, Floats
from treegen.tables.cells import ArrowArray, arrow_integers, bytes_of, to_numpy

_WORD_BYTES = 8


class UnsortedText(Column):
    """ASCII strings, of which the empty one is missing. They are sorted into levels only when first used."""

    kind = "text"

    def __init__(self, texts: ArrowArray) -> None:
        self._texts = texts

    @property
    def data(self) -> Floats:
        return self._sorted.data

    @property
    def levels(self) -> tuple[str, ...]:
        return self._sorted.levels

    def count_known(self) -> int:
        return int(np.count_nonzero(to_numpy(pc.binary_length(self._texts))))

    def has_distinct(self, count: float) -> bool:
        # Texts that end differently are different, and their endings sort as numbers, which is far quicker.
        endings = np.concatenate(list(map(_endings, self._texts.chunks)))
        endings.sort()
        return bool(np.count_nonzero(endings[1:] != endings[:-1]) >= count) or super().has_distinct(count)

    @cached_property
    def _sorted(self) -> Column:
        """The plain column. Arrow sorts several times as fast as Python does."""
        texts = self._texts.combine_chunks()
        ranks = to_numpy(pc.rank(texts, tiebreaker="dense")).view(np.int64) - 1
        rows = np.empty(ranks.max() + 1, np.intp)
        rows[ranks] = np.arange(len(ranks))
        levels = tuple(texts.take(arrow_integers(rows)).to_pylist())
        if levels[0] == "":
            return Column("text", np.where(ranks, ranks - 1, np.nan), levels[1:])
        return Column("text", ranks.astype(np.float64), levels)


def _endings(chunk: ArrowArray) -> NDArray[np.uint64]:
    """Return the last eight bytes of each string, or all of a shorter one, as a number."""
    bounds = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
    padded = np.concatenate([np.zeros(_WORD_BYTES, np.int8), bytes_of(chunk)])
    word_before = np.ndarray(len(padded) - _WORD_BYTES + 1, "<u8", padded, strides=1)
    foreign_bytes = np.maximum(_WORD_BYTES - np.diff(bounds), 0)
    endings: NDArray[np.uint64] = word_before[bounds[1:]] >> (8 * foreign_bytes).astype(np.uint64)
    return endings
