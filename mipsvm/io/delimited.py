"""CSV, TSV and their kin. We find the separator and the header; pandas reads the rest."""

import csv
import re
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import pandas as pd

from mipsvm.errors import InputError
from mipsvm.io.cells import is_empty
from mipsvm.io.header import COMMENT_MARKS, Header, extent, find_header
from mipsvm.io.source import Source
from mipsvm.io.table import FrameTable

MAX_COLUMNS = 200_000
# On a tie the first wins: commas also occur within numbers, and the others hardly do.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_CHUNK_CELLS, _FEWEST_CHUNK_ROWS = 2**20, 256


class DelimitedTable(FrameTable):
    """Its frame holds only the first rows; `chunks` goes through the file."""

    def __init__(self, source: Source, expected: Collection[str] = (), *, has_header: bool = True) -> None:
        if any("\0\0\0" in line for line in source.head[:2]):
            raise InputError("the file is neither text nor of a format that mipsvm reads")
        self.source, self.separator = source, _find_separator(source.head)
        ends, rows = zip(*_records(source.head, self.separator), strict=True)
        if max(map(len, rows)) > MAX_COLUMNS:
            raise InputError(f"there are more columns than a text table's limit of {MAX_COLUMNS:,}")
        header = find_header(rows, expected) if has_header else Header(None, 0, 0)
        self._skipped_lines = ends[header.start - 1] if header.start else 0
        data = [row for row in rows[header.start :] if extent(row) > 1 or not _is_comment("".join(row))]
        if not any(map(extent, data)):
            raise InputError("there are no rows of data")
        usual = Counter(filter(None, map(extent, data))).most_common(1)[0][0]
        names = header.names and _fit_header(header.names, data, usual)
        self.width = len(names) if names else usual
        top = pd.DataFrame([(row + [""] * self.width)[: self.width] for row in data], dtype=object)
        super().__init__(f"text table, separated by {_SEPARATORS[self.separator]}", names, top)
        if header.skipped:
            self.notes.append(f"lines above the data that were skipped: {header.skipped}")

    def chunks(self, text: list[int], decimal: str | None) -> Iterator[pd.DataFrame]:
        with self.source.text() as file, warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.ParserWarning)
            deque(islice(file, self._skipped_lines), maxlen=0)
            try:
                for chunk in pd.read_csv(
                    file,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    header=None,
                    # One spare column: on the first row of a chunk, pandas drops surplus values in silence.
                    names=range(self.width + 1),
                    index_col=False,
                    dtype=dict.fromkeys(text, object),
                    decimal=decimal or ".",
                    keep_default_na=False,
                    na_values=[""],
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    low_memory=False,
                    chunksize=max(_FEWEST_CHUNK_ROWS, _CHUNK_CELLS // self.width),
                ):
                    for row in chunk[self.width].dropna().index[:1]:
                        raise self._misfit(*self._record(row))
                    yield chunk
            except pd.errors.ParserError as error:
                raise self._explain(error) from None

    def locate(self, row: int) -> str:
        return f"line {self._record(row)[0]}"

    def fault(self, row: int, column: int, cause: str) -> InputError:
        line, cells = self._record(row)
        if len(cells) <= column:
            return InputError(f"{self._misfit(line, cells)}: it ends before column {self.title(column)}")
        return InputError(f"line {line}, column {self.title(column)}: {cause}")

    def _misfit(self, line: int, cells: list[str]) -> InputError:
        others = "the header has" if self.named else "the other lines have"
        count = f"{len(cells):,} value{'s' * (len(cells) != 1)}"
        return InputError(f"line {line} has {count}, but {others} {self.width:,}")

    def _explain(self, error: Exception) -> InputError:
        """pandas counts rows in its own way, so find the line again."""
        line = self._skipped_lines + 1
        for line, cells in self._numbered_records():
            if len(cells) > self.width + 1:
                return self._misfit(line, cells)
        if "EOF inside string" in str(error):
            return InputError(f"line {line}: a quotation mark is never closed")
        return InputError(f"the table cannot be read ({str(error).strip()})")

    def _record(self, row: int) -> tuple[int, list[str]]:
        return next(islice(self._numbered_records(), row, None), (self._skipped_lines + row + 1, []))

    def _numbered_records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, each with its first line. Only an error needs these."""
        lines, start = (line for number, line in self.source.lines() if number > self._skipped_lines), 1
        for end, cells in _records(lines, self.separator):
            yield self._skipped_lines + start, cells
            start = end + 1


def _records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, after the number of its last line. Stops at a cell too long for the csv module."""
    if separator == " ":
        lines = (re.sub(r"^# +", "#", line.replace("\t", " ").strip()) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:
        yield reader.line_num, []


def _find_separator(lines: list[str]) -> str:
    """The one under which most rows have one width."""
    if told := re.fullmatch(r'"?sep=([\t;|,])"?\s*', lines[0]):
        return told[1]
    lines = [line for line in lines if not _is_comment(line)] or lines

    def agreement(separator: str) -> float:
        widths = [len(cells) for _, cells in _records(lines, separator) if any(map(str.strip, cells))]
        return max(Counter(width for width in widths if width > 1).values(), default=0) / max(1, len(widths))

    shares = {separator: agreement(separator) for separator in _SEPARATORS}
    spaces = shares.pop(" ")  # they also occur within text, so they are the last resort
    best = max(shares, key=shares.__getitem__)
    if shares[best] < min(0.5, spaces) and not any(best in line for line in lines[-2:]):
        return " "
    return best if shares[best] else ","


def _fit_header(names: list[str], data: list[list[str]], width: int) -> list[str]:
    """R leaves its column of row names out of the header."""
    firsts = [row[0] for row in data if row and not is_empty(row[0])]
    counted = firsts == sorted(set(firsts), key=lambda cell: (len(cell), cell)) and len(firsts) > 2
    return ["", *names] if len(names) + 1 == width and counted else names


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS)
