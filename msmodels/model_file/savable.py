"""Saving and loading fitted estimators."""

import os

from msmodels.model_file.archive import write_archive


class Savable:
    """Gives an estimator, which must be a `record`, its ``save`` method."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one self-contained file, which `load` and the commands open.

        Parameters
        ----------
        path : str or path
            Such as "model.msm".
        """
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(self)
        write_archive(self, path)
