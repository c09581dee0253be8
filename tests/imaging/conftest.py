from tests.reading.conftest import grey, rgb, rng, save  # noqa: F401
