import pytest


@pytest.fixture(scope="module")
def transitions():
    """Lets a config name the model `transitions`, for the rest of the module."""
    from tests.workflows.transitions import registered

    with registered():
        yield
