import http.server
import pathlib
import threading

import requests

pathlib.Path("index.html").write_text("<!doctype html><h1>served</h1>")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
reply = requests.get(f"http://127.0.0.1:{server.server_port}/index.html", timeout=20)
print(reply.status_code, reply.headers["content-type"], reply.text)
