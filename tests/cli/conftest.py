import pytest

from tests.support.commands import Shell


@pytest.fixture
def shell(server, thread):
    return Shell(server.url, thread)
