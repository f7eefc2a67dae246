"""An OpenAI-compatible server on loopback, with faults on request."""

import json
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    """`faults[n]` is what the first tries of the n-th different prompt meet."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.faults, self.tries, self.requests = {}, Counter(), []
        self.rejects_seed = False
        self.busy = self.most_busy = 0
        self.lock = threading.Lock()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = request["messages"][-1]["content"]
        with server.lock:
            server.requests.append(request | {"key": self.headers["Authorization"]})
            server.tries[prompt] += 1
            faults = server.faults.get(list(server.tries).index(prompt), [])
            fault = faults[server.tries[prompt] - 1] if server.tries[prompt] <= len(faults) else 200
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        time.sleep(0.05)
        with server.lock:
            server.busy -= 1
        if fault == "hang":
            self.rfile.read()  # Until the client gives up.
            return
        if server.rejects_seed and "seed" in request:
            fault = 422
        status, body = _answer(fault, prompt, self.headers["Authorization"])
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/json")
        self.send_header("Retry-After-Ms", "10")
        self.end_headers()
        answer = "<html>" if fault == "page" else json.dumps(body)
        self.wfile.write(answer.encode())

    def log_message(self, *_):
        pass


def _answer(fault, prompt, key):
    errors = {
        "filtered prompt": (400, "content_filter"),
        "no quota": (429, "insufficient_quota"),
        "error in a 200": (200, "server_error"),
        "401 in a 200": (200, 401),
    }
    if fault in errors or (isinstance(fault, int) and fault != 200):
        status, code = errors.get(fault, (fault, None))
        return status, {"error": {"message": f"No, {key}", "code": code}}
    concepts = prompt.splitlines()[0].removeprefix("Concepts: ")
    whole = f'<think>\nLet me see.\n</think>\nSentence: "About {concepts}."\nAnything else?'
    text, reason = {
        "empty": (None, "stop"),
        "filtered reply": ("About", "content_filter"),
        "cut in thought": (None, "length"),
        "cut in the answer": ("About the", "length"),
        "cut after the answer": (whole, "length"),
    }.get(fault, (whole, "stop"))
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": reason}
    if fault == "error in the choice":
        choice = {"message": {"content": "Ab"}, "finish_reason": "error", "error": {"code": 502}}
    return 200, {"choices": [{"index": 0, **choice}]}


@contextmanager
def serving():
    with Server() as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()
