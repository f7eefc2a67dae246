"""A model behind an OpenAI-compatible endpoint, prompted. Each answer is paid for once."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from radi.config.model import API_KEY, OPENAI
from radi.console import notice, warn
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
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_NO_QUOTA = "insufficient_quota"
_NO_CREDIT = f"add credit to the account of ${API_KEY}, or raise its spending limit"
_REMEDIES = {
    400: "check retrieval.top_k against the model's context, and the llm keys",
    401: f"check ${API_KEY}",
    402: _NO_CREDIT,
    403: f"check ${API_KEY}",
    404: "check the model's name and llm.base_url",
    429: "lower llm.concurrency, or raise llm.retries",
}

Request = dict[str, Any]


class Reply(NamedTuple):
    text: str = ""
    cut: bool = False
    """Whether it reached `llm.max_new_tokens`."""

    @property
    def refused(self) -> bool:
        """Another try may be answered. Not so where reasoning took all the tokens."""
        return not (self.text.strip() or self.cut)


class EndpointGenerator(Generator):
    follows = NAMES  # As far as it obeys its prompt.

    def __init__(self, name: str, task: Task) -> None:
        self._name, self._task, self._settings = name, task, task.config.llm
        self.batch_size = _REQUESTS_A_WORKER * self._settings.concurrency
        self._url = self._settings.server()
        self._openai = import_extra("openai", "endpoint")
        self._takes_a_seed = True

    def generate_batch(self, examples: Sequence[Example], traced: bool) -> list[Output]:
        requests = list(map(self._request, examples))
        files = [self._cache_file(request) for request in requests]
        replies = {file: _remembered(file) for file in files}
        new = {p: r for p, r in zip(files, requests, strict=True) if replies[p].refused}
        if new:
            replies |= zip(new, self._ask_all(new), strict=True)
        outputs = [
            self._output(replies[file], example)
            for file, example in zip(files, examples, strict=True)
        ]
        refused = sum(output.refused for output in outputs)
        if refused:
            warn(
                f"{self._name} refused {refused} prompt(s) or left them blank; they are scored as "
                "empty answers, and a new evaluation asks again"
            )
        empty = sum(not (output.prediction or output.refused) for output in outputs)
        if empty:
            warn(
                f"{empty} answer(s) of {self._name} are empty, and are scored as such; "
                "a model that reasons needs a larger llm.max_new_tokens"
            )
        return outputs

    def _output(self, reply: Reply, example: Example) -> Output:
        return Output(
            self._task.read_reply(without_thinking(reply.text), chat=True),
            len(example.passages),
            at_limit=reply.cut and self._task.would_go_on(reply.text, chat=True),
            refused=reply.refused,
        )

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

    def _ask_all(self, requests: dict[Path, Request]) -> list[Reply]:
        client, workers = self._client, ThreadPoolExecutor(self._settings.concurrency)
        try:
            return list(workers.map(partial(self._ask, client), requests, requests.values()))
        finally:
            workers.shutdown(cancel_futures=True)

    def _ask(self, client: Any, file: Path, request: Request) -> Reply:
        try:
            reply = _reply_in(self._completion(client, request))
        except self._openai.APIError as error:
            if error.code in _FILTERED:
                return Reply()
            raise self._explained(error) from None
        except (AttributeError, TypeError, ValueError):
            raise RadiError(
                f"{self._url} did not answer with a chat completion; check llm.base_url"
            ) from None
        if not reply.refused:
            write_json(file, {"reply": reply.text, "cut": reply.cut})
        return reply

    def _completion(self, client: Any, request: Request) -> Any:
        """Servers word their rejection of `seed` in many ways, so any is tried once without it."""
        if self._takes_a_seed:
            try:
                return client.chat.completions.create(**request)
            except (self._openai.BadRequestError, self._openai.UnprocessableEntityError) as error:
                if error.code in _FILTERED:
                    raise
        unseeded = {key: value for key, value in request.items() if key != "seed"}
        completion = client.chat.completions.create(**unseeded)
        if self._takes_a_seed:
            self._takes_a_seed = False
            notice(f"{self._url} rejects a seed, so the requests go without one.")
        return completion

    def _explained(self, error: Exception) -> RadiError:
        said = first_line(error)
        key = os.environ.get(API_KEY, "").strip()
        if key:
            said = said.replace(key, "***")
        slow = isinstance(error, self._openai.APITimeoutError)
        usual = "raise llm.timeout" if slow else "check llm.base_url and the server"
        remedy = _REMEDIES.get(getattr(error, "status_code", 0), usual)
        if getattr(error, "param", None) == "temperature":
            remedy = "set llm.temperature=1"
        if getattr(error, "code", None) == _NO_QUOTA:
            remedy = _NO_CREDIT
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
            http_client=self._openai.DefaultHttpxClient(event_hooks={"response": [_mend_status]}),
        )


def _mend_status(response: Any) -> None:
    """The client retries by the status alone, which may not be what the body says."""
    if response.status_code not in (200, 429):
        return
    response.read()
    error = None
    with suppress(ValueError, AttributeError, LookupError, TypeError):
        body = response.json()
        # A gateway that has sent its 200 puts a later failure into the body, or into the choice.
        error = body.get("error") or body["choices"][0].get("error")
    if not error:
        return
    code = error.get("code") if isinstance(error, dict) else None
    if code == _NO_QUOTA:
        response.headers["x-should-retry"] = "false"
    if response.status_code == 429:
        return
    if isinstance(code, int) and 400 <= code < 600:
        response.status_code = code
    else:
        response.status_code = 400 if code in _FILTERED else 502


def _reply_in(completion: Any) -> Reply:
    if not len(completion.choices):
        return Reply()
    choice = completion.choices[0]
    if choice.finish_reason == "content_filter":  # What it let through is no whole answer.
        return Reply()
    return Reply(choice.message.content or "", choice.finish_reason == "length")


def _remembered(file: Path) -> Reply:
    with suppress(OSError, ValueError, KeyError):
        saved = json.loads(file.read_bytes())
        return Reply(saved["reply"], saved.get("cut", False))
    return Reply()
