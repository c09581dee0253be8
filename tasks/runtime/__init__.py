"""What every task relies on: the task decorator, cache keys, the store and its pruning."""
