"""Find the frames of XYZ text, and cut a long stream between them."""

from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from orbifield._jit import kernel
from orbifield.errors import OrbifieldError
from orbifield.structures.io.spans import BLANKS, NINE, ZERO, find_lines
from orbifield.structures.io.streams import MIB
from orbifield.structures.validation import MAX_SITES

MAX_FRAME_BYTES = 512 * MIB
MAX_STREAM_BYTES = 256 * 1024 * MIB
EQUALS, HASH = b"=#"
BLANK, OTHER = -2, -1  # a line that is not an atom count


class Frames(NamedTuple):
    """Frame `i` has lines `first[i]:stop[i]`, and promises `counts[i]` atoms or is `OTHER`."""

    first: np.ndarray
    stop: np.ndarray
    counts: np.ndarray
    files: np.ndarray


class Run(NamedTuple):
    """Whole frames from a stream, with the number of bytes, lines and frames before them."""

    data: bytes
    offset: int
    line: int
    frame: int
    is_last: bool


def find_frames(text: np.ndarray, lines: np.ndarray, file_edges: np.ndarray) -> Frames:
    """A frame runs from a lone integer to the next, so a bad frame does not hide later ones."""
    table = np.empty((len(lines), 4), np.int64)
    count = _find_frames(text, lines, file_edges, BLANKS, table)
    return Frames(*table[:count].T.copy())


def cut_stream(file: IO[bytes], size: int) -> Iterator[Run]:
    """Runs of about `size` bytes. A frame larger than that is a run of its own."""
    held, offset, line, frame = b"", 0, 0, 0
    while data := file.read(max(size, min(len(held), 32 * size))):
        held += data
        if len(held) > MAX_FRAME_BYTES or (
            len(held) > MAX_SITES and held.count(b"\n") > 2 * MAX_SITES
        ):
            raise OrbifieldError(
                f"frame {frame} is past the limit of {MAX_SITES:,} sites "
                f"or {MAX_FRAME_BYTES // MIB} MiB"
            )
        if offset > MAX_STREAM_BYTES:
            raise OrbifieldError(f"it is past the limit of {MAX_STREAM_BYTES // MIB:,} MiB")
        if len(held) < size:
            continue
        text = np.frombuffer(held, np.uint8)
        lines = find_lines(text)
        frames = find_frames(text, lines, np.array([0, len(lines)]))
        if len(whole := np.flatnonzero(frames.counts[1:] >= 0)):
            last = int(whole[-1]) + 1
            cut = int(lines[frames.first[last], 0])
            yield Run(held[:cut], offset, line, frame, False)
            held, offset = held[cut:], offset + cut
            line, frame = line + int(frames.first[last]), frame + last
    yield Run(held, offset, line, frame, True)


@kernel
def _find_frames(
    text: np.ndarray,
    lines: np.ndarray,
    file_edges: np.ndarray,
    blanks: np.ndarray,
    table: np.ndarray,
) -> int:
    n_frames = 0
    for file in range(len(file_edges) - 1):
        line, end = file_edges[file], file_edges[file + 1]
        while line < end:
            count = _atom_count(text, lines[line, 0], lines[line, 1], blanks)
            if count == BLANK:
                line += 1
                continue
            first = line
            line = min(line + (2 if count >= 0 else 1), end)
            while line < end and _atom_count(text, lines[line, 0], lines[line, 1], blanks) < 0:
                # Past the atoms, a line above one of keys is the damaged count of the next frame.
                if count >= 0 and first + 2 + count <= line < end - 1:
                    at = lines[line + 1, 0]
                    while at < lines[line + 1, 1] and text[at] != EQUALS:
                        at += 1
                    if at < lines[line + 1, 1]:
                        break
                line += 1
            table[n_frames, 0], table[n_frames, 1] = first, line
            table[n_frames, 2], table[n_frames, 3] = count, file
            n_frames += 1
    return n_frames


@kernel(inline=True)
def _atom_count(text: np.ndarray, at: int, stop: int, blanks: np.ndarray) -> int:
    while at < stop and blanks[text[at]]:
        at += 1
    if at == stop or text[at] == HASH:
        return BLANK
    count, start = 0, at
    while at < stop and ZERO <= text[at] <= NINE and at - start < 15:
        count = 10 * count + text[at] - ZERO
        at += 1
    while at < stop and blanks[text[at]]:
        at += 1
    return count if at == stop or text[at] == HASH else OTHER
