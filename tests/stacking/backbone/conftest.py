from tests.pretrained.conftest import fake, nothing_remembered  # noqa: F401
