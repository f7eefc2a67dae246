"""A file server on loopback."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(unquote(self.path))
        self.fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(self.fault, int):
            self.send_response(self.fault)
            if self.fault == 429:
                self.send_header("Retry-After", "7")
            self.end_headers()
        elif self.fault != "hang up":
            super().do_GET()

    def copyfile(self, source, target):
        cut = self.fault == "cut" or self.path.endswith(self.server.cut_short)
        target.write(source.read(5) if cut else source.read())

    def log_message(self, *_):
        pass


@contextmanager
def serving_files(folder, monkeypatch):
    """`asked` lists the requests. Files whose names end as in `cut_short` break off.

    The next requests each meet one of `faults`: a status, "hang up", "cut" or None.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked, server.faults, server.cut_short = [], [], ()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
