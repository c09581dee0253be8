"""Writing results to the user's folders."""
