"""HTML reports, and artifacts for the Prefect UI."""
