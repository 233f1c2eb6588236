"""The `key=value` pairs on the comment lines of extended XYZ, as columns."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from orbifield._jit import kernel
from orbifield.structures.io.spans import SPACE, distinct_texts, parse_numbers

RESERVED = ("lattice", "properties", "pbc", "id")  # known in any letter case
TRUTHS = dict.fromkeys(("T", "True", "true", "TRUE"), True)
TRUTHS |= dict.fromkeys(("F", "False", "false", "FALSE"), False)
JSON_MARK = "_JSON "  # ASE's mark of a value that is not plain
EQUALS, BACKSLASH, COMMA = b"=\\,"
_CLOSERS = np.zeros(256, np.int64)
_CLOSERS[list(b"\"'{[")] = list(b"\"'}]")
BARE, VALUED, UNCLOSED = 0, 1, 2


class Keys:
    """For each key, the frames that have it and the spans of its values.

    `text` must end in a T, which serves as the value of each key that is given none.
    """

    def __init__(self, text: np.ndarray, comments: np.ndarray) -> None:
        self.text, self.n_frames = text, len(comments)
        pairs = np.empty((int((comments[:, 1] - comments[:, 0]).sum()) + 1, 6), int)
        pairs = pairs[: _split_pairs(text, comments, _CLOSERS, pairs)]
        names, codes = distinct_texts(text, pairs[:, 2:4].copy())
        names = [name.lower() if name.lower() in RESERVED else unescape(name) for name in names]
        frames, states = pairs[:, 0], pairs[:, 1]
        marks = np.array([name in RESERVED[:3] for name in names], bool)[codes] & (states != BARE)
        is_extended = np.bincount(frames[marks], minlength=len(comments)) > 0
        self.unclosed = frames[(states == UNCLOSED) & is_extended[frames]]
        # Elsewhere, words without a value are prose rather than flags.
        kept = np.flatnonzero((states == VALUED) | is_extended[frames])
        index = {name: code for code, name in enumerate(dict.fromkeys(names))}
        merged = np.array([index[name] for name in names], np.min_scalar_type(len(names)))
        codes = merged[codes[kept]]
        kept = kept[np.argsort(codes, kind="stable")]
        edges = np.cumsum(np.bincount(codes, minlength=len(index))).tolist()
        self.found = {
            name: (frames[kept[start:stop]], pairs[kept[start:stop], 4:].copy())
            for name, start, stop in zip(index, [0, *edges], edges, strict=False)
            if stop > start and name
        }
        prose = np.flatnonzero(
            np.bincount(frames[states == BARE], minlength=len(comments)) * ~is_extended
        )
        if len(prose):
            self.found.setdefault("comment", (prose, comments[prose]))

    def pop(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.found.pop(name, (np.empty(0, np.int64), np.empty((0, 2), np.int64)))

    def pop_texts(self, name: str) -> np.ndarray:
        """One key as strings, with None where a frame lacks it."""
        frames, spans = self.pop(name)
        column = np.full(self.n_frames, None)
        column[frames] = self._strings(spans, False)
        return column

    def columns(self, good: np.ndarray, text_keys: Collection[str]) -> dict[str, np.ndarray]:
        """The keys of the `good` frames: numbers if all their values are, else truths or text."""
        columns = {}
        for name, (frames, spans) in self.found.items():
            frames, spans = frames[good[frames]], spans[good[frames]]
            if len(frames) == 0:
                continue
            filled = spans[:, 1] > spans[:, 0]
            values, failed = parse_numbers(self.text, spans[filled], all_or_none=True)
            if failed.any() or name in text_keys or not filled.any():
                columns[name] = np.full(self.n_frames, None)
                columns[name][frames] = self._strings(spans, name not in text_keys)
            else:
                columns[name] = np.full(self.n_frames, np.nan)
                columns[name][frames[filled]] = values
        return columns

    def _strings(self, spans: np.ndarray, may_be_truths: bool) -> np.ndarray:
        words, codes = distinct_texts(self.text, spans)
        values: list[Any] = words
        if may_be_truths and all(word in TRUTHS for word in words):
            values = [TRUTHS[word] for word in words]
        elif re.search(r"\\|_JSON |(?m:^ | $|\r)", "\n".join(words)):
            values = [_decode_value(word) for word in words]
        return np.array(values, object)[codes]


def unescape(word: str) -> str:
    return re.sub(r"\\(.)", r"\1", word) if "\\" in word else word


def _decode_value(word: str) -> str:
    word = unescape(word).strip()
    if word.startswith(JSON_MARK + '"'):
        with suppress(ValueError):
            return json.loads(word.removeprefix(JSON_MARK))
    return word


@kernel
def _split_pairs(
    text: np.ndarray, comments: np.ndarray, closers: np.ndarray, pairs: np.ndarray
) -> int:
    """Rows of frame, state, key span and value span."""
    count = 0
    for frame in range(len(comments)):
        at, stop = comments[frame, 0], comments[frame, 1]
        is_value = False
        while at < stop:
            if text[at] <= SPACE:
                at += 1
                continue
            start, closer, state = at, closers[text[at]], VALUED
            if closer:
                opener, depth = text[at], 1
                while depth and at + 1 < stop:
                    at += 1
                    if text[at] == BACKSLASH:
                        at += 1
                    elif text[at] == closer:
                        depth -= 1
                    elif text[at] == opener:
                        depth += 1
                start, end, at = start + 1, min(at + (depth > 0), stop), at + 1
                state = UNCLOSED if depth else VALUED
            else:
                while at < stop and text[at] > SPACE and (is_value or text[at] != EQUALS):
                    at += 1 + (text[at] == BACKSLASH)
                end = min(at, stop)
                end -= end > start + 1 and text[end - 1] == COMMA
            while at < stop and text[at] <= SPACE:
                at += 1
            if is_value:
                pairs[count - 1, 1], pairs[count - 1, 4], pairs[count - 1, 5] = state, start, end
                is_value = False
                continue
            is_value = at < stop and text[at] == EQUALS
            pairs[count, 0] = frame
            pairs[count, 1] = UNCLOSED if state == UNCLOSED else VALUED if is_value else BARE
            pairs[count, 2], pairs[count, 3] = start, end
            pairs[count, 4], pairs[count, 5] = len(text) - 1, len(text) - is_value
            count += 1
            at += is_value
            # In `a= b=1` the first value is empty, and in `a= 1` it is not.
            if is_value and at < stop and text[at] <= SPACE:
                ahead = at
                while ahead < stop and text[ahead] <= SPACE:
                    ahead += 1
                while ahead < stop and text[ahead] > SPACE and text[ahead] != EQUALS:
                    if closers[text[ahead]]:
                        break
                    ahead += 1
                is_value = ahead == stop or text[ahead] != EQUALS
    return count
