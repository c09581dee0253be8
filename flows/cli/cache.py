"""``msmodels cache info`` and ``msmodels cache prune``."""

from pydantic import ByteSize, Field

from msmodels.flows.settings import CommandSettings
from msmodels.home import home, make_cache_private
from msmodels.tasks.runtime import pruning as cache


class InfoSettings(CommandSettings):
    command = "cache info"


class PruneSettings(CommandSettings):
    command = "cache prune"

    max_size: ByteSize = Field("5GB", validate_default=True)
    """The size to shrink to, such as 500MB. With 0, all goes that no live run is using."""


def info(settings: InfoSettings) -> str:
    make_cache_private()
    usage = cache.usage()
    total = cache.Usage(sum(part.files for part in usage.values()), sum(part.size for part in usage.values()))
    return "\n".join(
        [
            f"The cache in {home()} holds {_amount(total)}.",
            *(f"  {cache.PARTS[name]}: {_amount(part)}" for name, part in usage.items()),
            f"Runs using it now: {len(cache.live_leases())}.",
        ]
    )


def prune(settings: PruneSettings) -> str:
    deleted, kept = cache.prune(settings.max_size)
    reason = ", which live runs are using" if kept.size > settings.max_size else ""
    return f"Deleted {_amount(deleted)}. Kept {_amount(kept)}{reason}."


def _amount(usage: cache.Usage) -> str:
    size = ByteSize(usage.size).human_readable(decimal=True, separator=" ")
    return f"{size} in {usage.files:,} file{'s' * (usage.files != 1)}"
