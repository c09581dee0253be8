"""``msmodels api``: a model that stays loaded, and predicts the images that are posted to it."""
