"""These tests need the frameworks, which `.ci/adapters` installs in an environment of their own."""

import os

import pytest
from providers import Providers

os.environ.update(
    ADK_EXPERIMENTAL_TELEMETRY="false",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    OTEL_SDK_DISABLED="true",
    PYDANTIC_AI_NO_BANNER="1",
)


@pytest.fixture
def model(monkeypatch):
    """Each provider's SDK finds it in the environment, so no test can reach a real one."""
    with Providers() as running:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(name, running.url)
        for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
            monkeypatch.setenv(name, "unused")
        for name in ("ANTHROPIC_API_URL", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"):
            monkeypatch.delenv(name, raising=False)
        yield running
