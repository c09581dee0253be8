"""A MkDocs hook that lays the site out like the repository, so that the same links work in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PATTERNS = ("README.md", "CHANGELOG.md", "prefect.yaml", "benchmarks/*", "docs/**/*", "examples/**/*")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """MkDocs looks in one folder, and the README and the examples lie outside it."""
    paths = [path for pattern in PATTERNS for path in sorted(ROOT.glob(pattern))]
    ours = [
        File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for path in paths
        if path.is_file() and path.suffix != ".pyc"
    ]
    return Files([*ours, *(file for file in files if file.src_dir != config.docs_dir)])
