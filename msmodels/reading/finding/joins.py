"""Finding, by their names, the files that hold the channels or the slices of one image."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath

from msmodels.batches import grouped
from msmodels.errors import InputError, some
from msmodels.reading.finding.channel_files import CHANNEL_PATTERNS
from msmodels.reading.finding.channel_names import meaningful
from msmodels.reading.finding.formats import renamed, stem
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.part import Part

_SLICE_PATTERNS = (re.compile(r"(?<![a-z])(z|slice)[-_ ]?\d+"), re.compile(r"\d+(?=\D*$)"))
_LETTERED = re.compile(r"[cdw]\d.*")

_Members = list[tuple[str, Entry]]
"""Entries in order, each with the part of its name that tells it from the others."""


def joined(entries: Sequence[Entry], join: Collection[str]) -> list[Entry]:
    """One entry for the files whose names differ only in a channel, a slice's number, or both."""
    if join and (several := [entry.name for entry in entries if entry.part or entry.index is not None]):
        raise InputError(
            f"--join takes files of one image each, and these are parts of files: {some(several, 3)}."
        )
    if "channels" in join:
        fields = _sets(entries, CHANNEL_PATTERNS, "channels", "a_ch1 and a_ch2, or a_DAPI and a_GFP")
        _check_same_channels(members for _, members in fields)
        entries = [_field(name, members) for name, members in fields]
    if "slices" in join:
        stacks = _sets(entries, _SLICE_PATTERNS, "slices", "a_z1 and a_z2, or 001 and 002")
        entries = [_stack(name, members) for name, members in stacks]
    return list(entries)


def _sets(
    entries: Sequence[Entry], patterns: Iterable[re.Pattern[str]], noun: str, example: str
) -> list[tuple[str, _Members]]:
    """The entries by their joint name, under the first pattern that is in every name and joins any."""
    for pattern in patterns:
        split = [_split(entry, pattern) for entry in entries]
        sets = grouped(filter(None, split), lambda each: (each[0], each[2].label))
        if all(split) and len(sets) < len(entries):
            return [
                (
                    name,
                    sorted(((token, entry) for _, token, entry in own), key=lambda each: _natural(each[0])),
                )
                for (name, _), own in sets.items()
            ]
    raise InputError(
        f"--join {noun} needs names that differ only in that, such as {example}. "
        f"These do not: {some([entry.name for entry in entries], 3)}."
    )


def _split(entry: Entry, pattern: re.Pattern[str]) -> tuple[str, str, Entry] | None:
    own = stem(entry.name)
    matches = list(re.finditer(pattern.pattern, own, re.IGNORECASE))
    if not matches:
        return None
    start, end = matches[-1].span()
    rest = (own[:start].rstrip("-_. ") + own[end:]).strip("-_. ")
    if rest:
        return renamed(entry.name, rest), own[start:end], entry
    # Files such as 001.tif are named after their folder.
    path = PurePosixPath(entry.name)
    folder = path.parent if path.parent.name else PurePosixPath(entry.path.absolute().parent.name)
    return f"{folder}{path.suffix}", own[start:end], entry


def _natural(text: str) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", text.casefold()))]


def _check_same_channels(fields: Iterable[_Members]) -> None:
    kinds = {tuple(_channel(token).casefold() for token, _ in own): own[0][1].name for own in fields}
    if len(kinds) > 1:
        listed = "; ".join(f"{', '.join(tokens)} beside {name}" for tokens, name in list(kinds.items())[:3])
        raise InputError(f"--join channels finds different files for different fields ({listed}).")


def _channel(token: str) -> str:
    """Some plate readers follow ``w1`` with a code that differs from file to file."""
    return token[:2] if token[0] in "wW" else token


def _field(name: str, members: _Members) -> Entry:
    tokens = ["" if _LETTERED.fullmatch(token.lower()) else token for token, _ in members]
    part = Part(
        files=(tuple(entry.path for _, entry in members),), channel_names=meaningful(tokens, len(tokens))
    )
    return replace(members[0][1], name=name, part=part)


def _stack(name: str, members: _Members) -> Entry:
    numbers = [int(re.findall(r"\d+", token)[-1]) for token, _ in members]
    steps = {after - before for before, after in pairwise(numbers)}
    if len(steps) > 1 or 0 in steps:
        raise InputError(
            f"The slices of {name} are not evenly numbered: {some(list(map(str, numbers)), 12)}."
        )
    first = members[0][1]
    files: list[tuple[Path, ...]] = [
        entry.part.files[0] if entry.part else (entry.path,) for _, entry in members
    ]
    return replace(first, name=name, part=replace(first.part or Part(), files=tuple(files)))
