"""Keeping users' text as text in a spreadsheet or a terminal."""

import re

FORMULA = re.compile(r"\s*(?!-\d+([.,]\d+)?$|-$)[-+=@]")
# Control characters, and the marks that reorder the text around them.
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def inert(cell: str) -> str:
    """A CSV cell that no spreadsheet will run as a formula."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def plain(text: str) -> str:
    """Text in which escape codes are spelt out, so that a terminal shows them rather than obeys them."""
    text = text.replace("\r\n", "\n").replace("\t", " ")
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return " ".join(plain(text).split())
