"""Digests of source code, for cache keys. A package counts as a whole, which covers relative imports."""

import ast
import hashlib
import site
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# An editable install maps the three outer folders by name, and a checkout may lack the links to them.
_OUR_PACKAGES = ("msmodels", "msmodels.data_contracts", "msmodels.flows", "msmodels.tasks")


@cache
def own_source_digest() -> str:
    """A digest of all of msmodels."""
    return _digest({name: path for package in _OUR_PACKAGES for name, path in _files(package)})


def source_digest(module: str) -> str:
    """A digest of the package that holds ``module``, and of those that it imports at any depth.

    The imports of installed packages are not followed. The standard library and msmodels are left out.
    """
    digests: dict[str, str] = {}
    pending = {module.partition(".")[0]}
    while pending := pending - {*digests, "msmodels", *(sys.stdlib_module_names - {"__main__"})}:
        package = pending.pop()
        if _is_installed(package):
            digests[package] = _installed_digest(package)
        else:
            files = dict(_files(package))
            digests[package] = _digest(files)
            pending.update(_imported_packages(files.values()))
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


@cache
def _installed_digest(package: str) -> str:
    return _digest(dict(_files(package)))


def _is_installed(package: str) -> bool:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    return any(place.is_relative_to(folder) for place in _places(package) for folder in folders)


def _places(package: str) -> list[Path]:
    """The folders of a package, or the file of a plain module. It is not imported to find them."""
    if module := sys.modules.get(package):
        places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    elif spec := find_spec(package):
        places = spec.submodule_search_locations or [spec.origin]
    else:
        places = []
    return [Path(place) for place in places if place]


def _files(package: str) -> Iterator[tuple[str, Path]]:
    """The source files, by names that do not depend on where the package lies."""
    for place in _places(package):
        for path in place.rglob("[!.]*.py") if place.is_dir() else [place]:
            if path.is_file():
                yield ".".join([package, *path.relative_to(place).parts]), path


def _digest(files: dict[str, Path]) -> str:
    each = [(name, hashlib.sha256(path.read_bytes()).hexdigest()) for name, path in sorted(files.items())]
    return hashlib.sha256(repr(each).encode()).hexdigest()


def _imported_packages(files: Iterable[Path]) -> Iterator[str]:
    for path in files:
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError):  # A file that is not Python imports nothing.
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
