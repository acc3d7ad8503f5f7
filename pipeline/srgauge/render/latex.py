"""Names as LaTeX text that pdfLaTeX typesets with no package."""

import re
import unicodedata
from collections.abc import Iterable

from srgauge.core.errors import printable

_LETTERS = dict(zip("ßæÆœŒøØłŁ\u0131", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i"), strict=True))
_TEXT = {
    **{letter: rf"{{\{name}}}" for letter, name in _LETTERS.items()},
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*`"},  # a row's end, or a ligature, would take these
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': "{''}",
    "\N{EN DASH}": "{--}",
    "\N{EM DASH}": "{---}",
    "\N{HYPHEN}": "{-}",
    "\N{LEFT SINGLE QUOTATION MARK}": "{`}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "{'}",
    "\N{LEFT DOUBLE QUOTATION MARK}": "{``}",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "{''}",
}
_MATH = {
    "\N{DAGGER}": r"^\dagger",
    "\N{DOUBLE DAGGER}": r"^\ddagger",
    "\N{MULTIPLICATION SIGN}": r"\times",
    "\N{MINUS SIGN}": "-",
    "\N{PLUS-MINUS SIGN}": r"\pm",
    "\N{MIDDLE DOT}": r"\cdot",
    "\N{DEGREE SIGN}": r"^\circ",
    "\N{PRIME}": "'",
    "\N{INFINITY}": r"\infty",
    "\N{ALMOST EQUAL TO}": r"\approx",
    "\N{LESS-THAN OR EQUAL TO}": r"\leq",
    "\N{GREATER-THAN OR EQUAL TO}": r"\geq",
    "\N{UPWARDS ARROW}": r"\uparrow",
    "\N{DOWNWARDS ARROW}": r"\downarrow",
    "\N{RIGHTWARDS ARROW}": r"\rightarrow",
    "\N{SCRIPT SMALL L}": r"\ell",
    "\N{NABLA}": r"\nabla",
    "\N{INCREMENT}": r"\Delta",
    "\N{GREEK SMALL LETTER FINAL SIGMA}": r"\varsigma",
    "\N{GREEK SMALL LETTER EPSILON}": r"\varepsilon",
    "\N{GREEK LUNATE EPSILON SYMBOL}": r"\epsilon",
    "\N{GREEK SMALL LETTER PHI}": r"\varphi",
    "\N{GREEK PHI SYMBOL}": r"\phi",
    "\N{GREEK SMALL LETTER OMICRON}": "o",
}
# TeX has no command for the Greek capitals that look like Latin ones.
_LATIN_SHAPES = {
    **{name: name[0] for name in ("ALPHA", "BETA", "EPSILON", "ZETA", "IOTA", "KAPPA", "MU", "NU", "OMICRON", "TAU")},
    "ETA": "H",
    "RHO": "P",
    "CHI": "X",
}
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvdc", strict=True))
_RAISED = {"<super>": r"\textsuperscript{{{}}}", "<sub>": r"\textsubscript{{{}}}"}


def text(name: str) -> str:
    """A character that would need a package, such as a Chinese one, becomes its code point."""
    typeset = "".join(_character(one) or f"(U+{ord(one):04X})" for one in _characters(name))
    return re.sub(r"([-'])(?=\1(?![-']*\}))", r"\1{}", typeset)  # two would become a dash or a quotation mark


def comment(note: str) -> str:
    return f"% {printable(note)}"


def caution(names: Iterable[str]) -> list[str]:
    """A note, if any of these names could not be typeset as it is."""
    used = {one for name in set(names) for one in _characters(name)}
    if lacking := " ".join(sorted(one for one in used if not _character(one))):
        return [f"pdfLaTeX needs a package for these, so their code points stand in for them: {lacking}"]
    return []


def _characters(name: str) -> str:
    return unicodedata.normalize("NFC", printable(name))


def _character(character: str) -> str | None:
    if character in _MATH:
        return f"${_MATH[character]}$"
    if character in _TEXT or character.isascii():
        return _TEXT.get(character, character)
    if "\u0391" <= character <= "\u03a9" or "\u03b1" <= character <= "\u03c9":
        return _greek(character)
    if not (codes := unicodedata.decomposition(character).split()):
        return None
    form = _RAISED.get(codes[0], "{}")
    parts = [chr(int(code, 16)) for code in codes if not code.startswith("<")]
    if len(parts) == 2 and parts[1] in _ACCENTS:
        form = rf"\{_ACCENTS[parts.pop()]}{{{{{{}}}}}}"
    typeset = list(filter(None, map(_character, parts)))
    return form.format("".join(typeset)) if len(typeset) == len(parts) else None


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    if letter.islower():
        return rf"$\{name.lower()}$"
    return _LATIN_SHAPES.get(name, rf"$\{name.title()}$")
