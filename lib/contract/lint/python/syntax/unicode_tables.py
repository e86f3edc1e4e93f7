"""Prints unicode_tables.inc. Run it with the newest Python that the front end reads."""

import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterator

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1)]


def is_in_names(character: str) -> bool:
    return ("a" + character).isidentifier()


def edges(holds: Callable[[str], bool]) -> Iterator[str]:
    inside = False
    for character in CHARACTERS:
        if holds(character) != inside:
            inside = not inside
            yield hex(ord(character))


def folds() -> Iterator[str]:
    runs: list[tuple[int, int, str]] = []
    for character in filter(is_in_names, CHARACTERS[128:]):
        folded = unicodedata.normalize("NFKC", character)
        if not folded.isascii():
            continue
        first, count, start = runs[-1] if runs else (0, 0, "?")
        if (ord(character), folded) == (first + count, start[:-1] + chr(ord(start[-1]) + count)):
            runs[-1] = (first, count + 1, start)
        else:
            runs.append((ord(character), 1, folded))
    return (f'{{{first:#x},{count},"{start}"}}' for first, count, start in runs)


def print_table(declaration: str, items: Iterator[str]) -> None:
    body = textwrap.fill(", ".join(items), 100, initial_indent="    ", subsequent_indent="    ")
    print(f"\nstatic const {declaration}[] = {{\n{body}\n}};")


print(f"/* Made by unicode_tables.py, from Unicode {unicodedata.unidata_version}. */")
print_table("uint32_t name_edges", edges(is_in_names))
print_table("uint32_t never_first_edges", edges(lambda c: is_in_names(c) and not c.isidentifier()))
print_table("struct fold folds", folds())
