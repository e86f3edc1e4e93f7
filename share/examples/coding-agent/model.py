#!/usr/bin/env python3
"""A scripted stand-in for a local model. Prints its port, and serves until it is ended.

It refuses any key but MODEL_KEY, and streams one answer in the form of OpenAI's chat completions.
"""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer

ANSWER = """\
def discounted(price: float, percent: float) -> float:
    return price * (100 - percent) / 100
"""


class Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Authorization"] != f"Bearer {os.environ['MODEL_KEY']}":
            self.send_error(401)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for line in ANSWER.splitlines(keepends=True):
            chunk = json.dumps({"choices": [{"delta": {"content": line}}]})
            self.wfile.write(f"data: {chunk}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Model)
    print(server.server_port, flush=True)
    server.serve_forever()
