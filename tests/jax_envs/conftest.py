from pathlib import Path


def pytest_collection_modifyitems(items):
    """These run last. JAX starts threads with its first array, and a process that has those cannot safely fork."""
    items.sort(key=lambda item: item.path.parent == Path(__file__).parent)
