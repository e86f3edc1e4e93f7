"""Servers on the loopback of the test cluster's node, which act as the files in DIR say.

cluster_services.py DIR    writes DIR/ports, and ends when that file is removed

The first port is a mutating webhook, with the certificate DIR/tls.crt. It changes each pod by the
jq filter in DIR/filter. The second is a registry, which answers with the status in DIR/status.
"""

import base64
import http.server
import json
import pathlib
import ssl
import subprocess
import sys
import threading
import time

DIR = pathlib.Path(sys.argv[1])


class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Webhook(Handler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        program = "def c: .spec.containers[0]; " + (DIR / "filter").read_text()
        pod = json.loads(subprocess.check_output(["jq", program], input=json.dumps(request["object"]).encode()))
        patch = [{"op": "replace", "path": f"/{key}", "value": pod[key]} for key in ("metadata", "spec")]
        review["response"] = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        self.answer(200, json.dumps(review).encode())


class Registry(Handler):
    def do_GET(self):
        self.answer(int((DIR / "status").read_text()))

    do_HEAD = do_GET


webhook, registry = (http.server.ThreadingHTTPServer(("127.0.0.1", 0), kind) for kind in (Webhook, Registry))
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(DIR / "tls.crt", DIR / "tls.key")
webhook.socket = tls.wrap_socket(webhook.socket, server_side=True)
for server in webhook, registry:
    threading.Thread(target=server.serve_forever, daemon=True).start()
(DIR / "ports").write_text(f"{webhook.server_port} {registry.server_port}\n")
while (DIR / "ports").exists():
    time.sleep(0.2)
