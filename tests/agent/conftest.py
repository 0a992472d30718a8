import pytest
from dragoman.agent.conversation import Conversation
from dragoman.task import Task


@pytest.fixture
def chat(vault, model):
    return Conversation(vault.workspace, None, Task())
