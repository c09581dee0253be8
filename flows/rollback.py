"""``msmodels rollback``: put an earlier version of a retrained model back in use."""

from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, CommandSettings
from msmodels.tasks.output_folder import OutputFolder
from msmodels.tasks.shelf import Shelf


class RollbackSettings(CommandSettings):
    command = "rollback"
    positional = ("folder",)

    folder: AbsolutePath
    """The folder that `retrain` writes to."""
    to: int | None = None
    """The version to use. Without it, the one that the present version replaced."""

    def check(self) -> None:
        shelf = Shelf(self.folder)
        if not self.folder.is_dir() or not (shelf.history() or shelf.versions()):
            raise InputError(f"{self.folder} holds no versions. Give the --out of `msmodels retrain`.")


def rollback(settings: RollbackSettings) -> str:
    with OutputFolder(settings.folder, settings.command).lock():
        return Shelf(settings.folder).roll_back(settings.to).reason
