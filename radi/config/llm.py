"""The `llm` keys, for the baselines `llm:NAME` and `endpoint:NAME`."""

import os
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from radi.config.fields import key
from radi.errors import RadiError

OPENAI = "https://api.openai.com/v1"
API_KEY = "OPENAI_API_KEY"


@dataclass
class LlmConfig:
    shots: int = key(2, "Worked examples in the prompt, from the training split.", minimum=0)
    instruction: str | None = key(None, "The prompt's instruction. Unset: radi's own.")
    max_new_tokens: int = key(48, "Tokens of the longest output.", minimum=1)
    temperature: float = key(0.0, "0 takes the likeliest token.", minimum=0)
    context: int | None = key(
        None,
        "`llm:` only: the most tokens that the model reads. Unset: what its files say.",
        minimum=16,
    )
    batch_size: int = key(16, "`llm:` only: prompts at once.", minimum=1, may_change=True)
    precision: str = key(
        "auto", "`llm:` only: `auto` is bf16 where it is the faster.", choices=("auto", "fp32")
    )
    base_url: str | None = key(
        None,
        "`endpoint:` only: the server. Unset: `$OPENAI_BASE_URL`, else OpenAI's. "
        "The key is `$OPENAI_API_KEY`.",
    )
    concurrency: int = key(8, "`endpoint:` only: requests at once.", minimum=1, may_change=True)
    retries: int = key(
        6,
        "`endpoint:` only: further tries after a 429, a 5xx or a time-out.",
        minimum=0,
        may_change=True,
    )
    timeout: float = key(
        60.0, "`endpoint:` only: seconds to wait for an answer.", minimum=0.01, may_change=True
    )

    def __post_init__(self) -> None:
        if self.base_url:
            self.server()

    def server(self) -> str:
        """The endpoint's address, which is saved with results and so may hold no secret."""
        url = self.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and not ("@" in parts.netloc or parts.query):
                return url.rstrip("/")
        raise RadiError(
            "llm.base_url takes a plain address, such as http://localhost:8000/v1; "
            f"a key goes in ${API_KEY}"
        )
