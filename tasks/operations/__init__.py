"""Running unattended: scoring an inbox, retraining, and the registry of model versions."""
