"""Retrain when the data have changed, and replace the model in use unless the new one is worse."""

from msmodels.flows.retrain_settings import RetrainClassifierSettings, RetrainSegmenterSettings

Settings = RetrainClassifierSettings | RetrainSegmenterSettings
