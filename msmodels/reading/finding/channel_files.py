"""Files that are the channels of one field of view, and so must stay on one side of a split."""

import re
from collections import Counter
from dataclasses import replace
from itertools import chain
from os.path import splitext

from msmodels.batches import grouped
from msmodels.errors import some
from msmodels.reading.finding.formats import printable
from msmodels.reading.finding.listing import Entry, Listing

_MOST_CHANNELS = 8
_STAIN = (
    r"dapi|hoechst\d*|e?[gycbr]fp|fitc|tritc|mcherry|tdtomato|dsred|te?x(as)?[-_ ]?red|cy[2357]|[3-7]\d\dnm"
    r"|(alexa([-_ ]?fluor)?|af)[-_ ]?\d{3}|phalloidin|actin|tubulin|dna|mito|bright[-_ ]?field|bf|dic|phase"
)
# _NAMED always means a channel. _LETTERS may instead number cells, wells or weeks, or describe an object.
_NAMED = re.compile(rf"(?<![a-z])ch(an(nel)?)?[-_ ]?\d+|(?<![a-z0-9])({_STAIN})(?![a-z0-9])")
_LETTERS = (
    re.compile(r"(?<![a-z])w\d[^_/]*"),
    re.compile(r"(?<![a-z0-9])(?<!r\d[-_])(?<!r\d\d[-_])c\d{1,3}(?![0-9])"),
    re.compile(r"(?<![a-z0-9])d\d$"),
    re.compile(r"(?<![a-z0-9])(red|green|blue|yellow)$"),
    re.compile(r"(?<![a-z0-9])(405|488|555|561|568|594|633|640|647)$"),
)
CHANNEL_PATTERNS = (_NAMED, *_LETTERS)


def with_channel_groups(entries: Listing) -> Listing:
    """Put images without a group into one if only a channel's name, as in ``a_ch1``, tells them apart."""
    free = [entry for entry in entries if entry.group is None and entry.index is None and not entry.part]
    stems = {entry: splitext(entry.name)[0].casefold() for entry in free}  # noqa: PTH122
    names = {entry: _NAMED.sub("/", stem) for entry, stem in stems.items()}
    named = {entry: name for entry, name in names.items() if name != stems[entry]}
    candidates = chain([_alike(named)], (_by_letter(names, letter) for letter in _LETTERS))
    fields = next(filter(None, candidates), None)
    if fields is None:
        return entries
    # Another folder, such as a test set's, may use the same names for other fields.
    groups = {entry: printable(field[0].path.absolute()) for field in fields for entry in field}
    note = (
        f"Files such as {some([entry.name for entry in fields[0]], 3)} are taken for channels of one field, "
        f"so {len(groups):,} files form {len(fields):,} groups. Each is learned as an image of its own: to "
        "learn the channels together, pass --join channels. --groups sets other groups."
    )
    regrouped = [replace(entry, group=groups[entry]) if entry in groups else entry for entry in entries]
    return Listing(regrouped, [*entries.notes, note])


def _alike(names: dict[Entry, str]) -> list[list[Entry]]:
    alike = grouped(names, lambda entry: (entry.label, names[entry]))
    return [field for field in alike.values() if len(field) > 1]


def _by_letter(names: dict[Entry, str], letter: re.Pattern[str]) -> list[list[Entry]]:
    """The fields that ``letter`` gives, if most files are in one, and they look like fields."""
    fields = _alike({entry: letter.sub("/", name) for entry, name in names.items() if letter.search(name)})
    sizes = list(map(len, fields))
    if 2 * sum(sizes) <= len(names) or max(sizes) > _MOST_CHANNELS:
        return []
    # cat_c1 and cat_c2 are more likely two cats than the class's only field.
    return fields if max(Counter(field[0].label for field in fields).values()) > 1 else []
