"""``msmodels rollback``: put an earlier version of a retrained model back in use."""

from msmodels.errors import InputError
from msmodels.flows.settings import AbsolutePath, CommandSettings
from msmodels.tasks.operations.model_registry import ModelRegistry
from msmodels.tasks.outputs.output_folder import OutputFolder


class RollbackSettings(CommandSettings):
    command = "rollback"
    positional = ("folder",)

    folder: AbsolutePath
    """The folder that `retrain` writes to."""
    to: int | None = None
    """The version to use. Without it, the one that the present version replaced."""

    def check(self) -> None:
        registry = ModelRegistry(self.folder)
        if not self.folder.is_dir() or not (registry.history() or registry.versions()):
            raise InputError(f"{self.folder} holds no versions. Give the --out of `msmodels retrain`.")


def rollback(settings: RollbackSettings) -> str:
    with OutputFolder(settings.folder, settings.command).lock():
        return ModelRegistry(settings.folder).roll_back(settings.to).reason
