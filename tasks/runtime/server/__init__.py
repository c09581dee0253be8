"""Starting a Prefect server that answers only its owner, and connecting to one."""
