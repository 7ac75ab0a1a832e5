"""Reports: single HTML files that open offline. Every string given to a page stays text."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TextIO

from shapeprior.formatting import four_digits
from shapeprior.io.writing import whole_file
from shapeprior.version import __version__

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid #ccd3dc }
p { max-width: 50rem } h1, p, figcaption { overflow-wrap: anywhere }
.table { overflow-x: auto } table { border-collapse: collapse; margin: .5rem 0 }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e4e8ee; text-align: left; vertical-align: top }
.number { text-align: right; font-variant-numeric: tabular-nums }
.warning { background: #fff4d6; border-left: 4px solid #d99000; padding: .5rem .8rem }
figure { margin: 1rem 0; break-inside: avoid } img { max-width: 100%; display: block }
figcaption, footer { color: #515c6b; font-size: .9rem } footer { margin-top: 2rem }
.sheet { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(30rem, 100%), 1fr)); gap: 0 1rem }
</style>
"""


@dataclass(frozen=True)
class Page:
    """Writes as it goes, so that a sheet of a thousand pictures needs the memory of one."""

    stream: TextIO

    def heading(self, text: str) -> None:
        self.stream.write(f"<h2>{escape(text)}</h2>\n")

    def paragraph(self, text: str) -> None:
        self.stream.write(f"<p>{escape(text)}</p>\n")

    def warning(self, text: str) -> None:
        self.stream.write(f'<p class="warning">{escape(text)}</p>\n')

    def facts(self, facts: Iterable[tuple[str, str]]) -> None:
        self._table(f"<th>{escape(name)}</th><td>{escape(text)}</td>" for name, text in facts)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        classes = [
            ' class="number"' if any(isinstance(row[column], int | float) for row in rows) else ""
            for column in range(len(header))
        ]

        def cells(tag: str, values: Sequence[object]) -> str:
            pairs = zip(classes, values, strict=True)
            return "".join(f"<{tag}{style}>{escape(_text_of(value))}</{tag}>" for style, value in pairs)

        self._table([cells("th", header), *(cells("td", row) for row in rows)])

    def picture(self, png: bytes, caption: str) -> None:
        self.stream.write(
            f'<figure><img alt="{escape(caption)}" src="data:image/png;base64,{b64encode(png).decode()}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>\n"
        )

    def picture_grid(self, pictures: Iterable[tuple[bytes, str]]) -> None:
        self.stream.write('<div class="sheet">\n')
        for png, caption in pictures:
            self.picture(png, caption)
        self.stream.write("</div>\n")

    def _table(self, rows: Iterable[str]) -> None:
        self.stream.write('<div class="table"><table>\n')
        self.stream.writelines(f"<tr>{row}</tr>\n" for row in rows)
        self.stream.write("</table></div>\n")


@contextmanager
def new_page(path: Path, title: str) -> Iterator[Page]:
    """A report, which appears at `path` whole or not at all."""
    with whole_file(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as stream:
        stream.write(f"{_HEAD}<title>{escape(title)}</title>\n<h1>{escape(title)}</h1>\n")
        yield Page(stream)
        stream.write(f"<footer>ShapePrior {__version__}. For research; not a medical device.</footer>\n</html>\n")


def _text_of(value: object) -> str:
    if value is None:
        return ""
    return four_digits(value) if isinstance(value, float) else str(value)
