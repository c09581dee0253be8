"""Labels that are one class spelled in several ways, as happens when several people type or join tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from msmodels.batches import grouped
from msmodels.errors import some
from msmodels.reading.finding.listing import Listing

# 1,000 and 1.000 may be a thousand, so only one or two zeros count as decimals.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))[.,]00?")
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[ _]+|[ _]+(?=[^\W\d_])|(?<=[^\W\d_])-(?=[^\W\d_])")


def with_one_spelling(entries: Listing) -> Listing:
    """The same entries with one spelling for each class and each group, and notes that name the others."""
    labels = one_spelling(entry.label for entry in entries if entry.label)
    groups = one_spelling(entry.group for entry in entries if entry.group)
    notes = spelling_notes(labels) + spelling_notes(groups, "group")
    if not notes:
        return entries
    merged = [
        replace(entry, label=labels.get(entry.label or ""), group=groups.get(entry.group or ""))
        for entry in entries
    ]
    return Listing(merged, [*entries.notes, *notes])


def spelled_like(entries: Listing, classes: Iterable[str]) -> Listing:
    """Test images with their labels spelled as a model's ``classes`` are."""
    known = set(classes)
    by_normalized = {_normalized(name): name for name in sorted(known)}
    labels = {entry.label for entry in entries if entry.label} - known
    spelling = {
        label: by_normalized[_normalized(label)] for label in labels if _normalized(label) in by_normalized
    }
    notes = spelling_notes(spelling | {name: name for name in spelling.values()})
    respelled = [replace(entry, label=spelling.get(entry.label or "", entry.label)) for entry in entries]
    return Listing(respelled, [*entries.notes, *notes])


def spelling_notes(spelling: dict[str, str], kind: str = "class") -> list[str]:
    return [
        f"These spellings are read as the one {kind} {spelling[alike[0]]!r}: {some(list(map(repr, alike)))}."
        for alike in _sets(spelling, spelling.__getitem__)
    ]


def one_spelling(labels: Iterable[str]) -> dict[str, str]:
    """Each label's spelling: the commonest of those that mean the same, but ``1`` for ``1.0``."""
    counts = Counter(labels)
    spelling = {label: label for label in counts}
    for alike in _sets(counts, _normalized):
        chosen = min(alike, key=lambda label: (bool(_WHOLE_NUMBER.fullmatch(label)), -counts[label]))
        spelling |= dict.fromkeys(alike, chosen)
    return spelling


def look_alikes(labels: Iterable[str]) -> list[list[str]]:
    """Sets of labels that may or may not be one class, such as ``a`` and ``A``, or ``007`` and ``7``."""

    def look(label: str) -> Hashable:
        try:
            return float(label.replace(",", "."))
        except ValueError:
            return _normalized(label).casefold()

    return _sets(labels, look)


def _normalized(label: str) -> str:
    """A label without what typing and saving change: Unicode form, spaces, capitals, a decimal zero."""
    visible = "".join(c for c in unicodedata.normalize("NFKC", label) if unicodedata.category(c) != "Cf")
    text = " ".join(visible.split())
    if number := _WHOLE_NUMBER.fullmatch(text):
        return number[1]
    # Capitals tell letters (a, A), genotypes (Ab, AB, AaBb) and symbols (Co, CO) apart, but not words.
    letters = [c for c in text.casefold() if c.isalpha()]
    is_word = (len(letters) > 2 and len(set(letters)) > 1) or text.casefold() in ("ok", "no")
    if is_word and text in (text.lower(), text.upper(), text.capitalize(), text.title()):
        text = text.casefold()
    return _WORD_BREAK.sub("", text)


def _sets(labels: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    return [found for found in grouped(sorted(labels), key).values() if len(found) > 1]
