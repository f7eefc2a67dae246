"""A model behind an OpenAI-compatible endpoint, prompted. Each answer is paid for once."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from radi.config.model import API_KEY, OPENAI
from radi.console import warn
from radi.data.constraints import NAMES
from radi.data.records import Example, Output
from radi.errors import RadiError, first_line, import_extra
from radi.models.generator import Generator
from radi.runs.atomic import write_json
from radi.runs.cache import cache_folder
from radi.runs.fingerprint import fingerprint
from radi.tasks.base import Task
from radi.tasks.prompts import without_thinking

_CACHE_VERSION = 1
_REQUESTS_A_WORKER = 8  # In a batch, so that one slow reply does not idle the other workers.
_REMEDIES = {
    400: "check retrieval.top_k against the model's context, and the llm keys",
    401: f"check ${API_KEY}",
    403: f"check ${API_KEY}",
    404: "check the model's name and llm.base_url",
    429: "lower llm.concurrency, or raise llm.retries",
}

Request = dict[str, Any]


class EndpointGenerator(Generator):
    section = "llm"
    follows = NAMES  # As far as it obeys its prompt.

    def __init__(self, name: str, task: Task) -> None:
        self._name, self._task, self._settings = name, task, task.config.llm
        self.batch_size = _REQUESTS_A_WORKER * self._settings.concurrency
        self._url = self._settings.server()
        self._openai = import_extra("openai", "endpoint")

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        requests = list(map(self._request, examples))
        files = [self._cache_file(request) for request in requests]
        replies = {file: _remembered(file) for file in files}
        new = {p: r for p, r in zip(files, requests, strict=True) if replies[p] is None}
        if new:
            replies |= zip(new, self._ask_all(new), strict=True)
        answers = [
            self._task.read_reply(without_thinking(replies[file] or ""), chat=True)
            for file in files
        ]
        if empty := answers.count(""):
            warn(
                f"{empty} answer(s) of {self._name} are empty, and are scored as such; "
                "a model that reasons needs a larger llm.max_new_tokens"
            )
        return [
            Output(answer, len(example.passages))
            for answer, example in zip(answers, examples, strict=True)
        ]

    def _request(self, example: Example) -> Request:
        # OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
        limit = "max_completion_tokens" if self._url == OPENAI else "max_tokens"
        return {
            "model": self._name,
            "messages": self._task.prompt(example).messages(),
            limit: self._settings.max_new_tokens,
            "temperature": self._settings.temperature,
            "seed": self._task.config.seed,
        }

    def _cache_file(self, request: Request) -> Path:
        digest = fingerprint(_CACHE_VERSION, self._url, request)
        return cache_folder("answers", digest[:2], f"{digest}.json")

    def _ask_all(self, requests: dict[Path, Request]) -> list[str]:
        client, workers = self._client, ThreadPoolExecutor(self._settings.concurrency)
        try:
            replies = workers.map(lambda item: self._ask(client, *item), requests.items())
            return list(replies)
        finally:
            workers.shutdown(cancel_futures=True)

    def _ask(self, client: Any, file: Path, request: Request) -> str:
        try:
            choices = client.chat.completions.create(**request).choices
            reply = (choices[0].message.content if len(choices) else None) or ""
        except self._openai.APIError as error:
            raise self._explained(error) from None
        except (AttributeError, TypeError, ValueError):
            raise RadiError(
                f"{self._url} did not answer with a chat completion; check llm.base_url"
            ) from None
        write_json(file, {"reply": reply})
        return reply

    def _explained(self, error: Exception) -> RadiError:
        said = first_line(error)
        if key := os.environ.get(API_KEY, "").strip():
            said = said.replace(key, "***")
        slow = isinstance(error, self._openai.APITimeoutError)
        usual = "raise llm.timeout" if slow else "check llm.base_url and the server"
        remedy = _REMEDIES.get(getattr(error, "status_code", 0), usual)
        if getattr(error, "param", None) == "temperature":
            remedy = "set llm.temperature=1"
        return RadiError(
            f"{self._url} gave no answer from {self._name} ({said[:300]}); {remedy}. "
            "The answers so far are kept"
        )

    @cached_property
    def _client(self) -> Any:
        key = os.environ.get(API_KEY, "").strip()
        if not key and self._url == OPENAI:
            raise RadiError(
                f"${API_KEY} is not set; set it, or name a server with llm.base_url=URL"
            )
        # The client itself retries, with backoff, on 429, 5xx and time-outs, and heeds Retry-After.
        return self._openai.OpenAI(
            base_url=self._url,
            api_key=key or "none",
            max_retries=self._settings.retries,
            timeout=self._settings.timeout,
        )


def _remembered(file: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError):
        return json.loads(file.read_bytes())["reply"]
    return None
