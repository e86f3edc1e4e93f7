"""fake_api.py LOG [KUBECONFIG] <STEPS

An API server for the faults that a real one will not produce on demand. It prints its port on the
loopback, appends each request to LOG as a line of JSON, and answers each by the next of STEPS,
which is a JSON list. A step may have:

  status, headers, body  the answer; a body that is not text is sent as JSON
  events                 a watch's body, sent in small pieces
  flood                  that many MiB of body
  websocket, frames      the protocol to switch to, and bytes in hex to send then
  forward                the answer of the real server in KUBECONFIG, which is JSON with a token
  then                   "drop" the connection or "hang", in place of the answer or of its end

After the last step it forwards if it can, and else hangs. It is also a CONNECT proxy, to ports on
the loopback only.
"""
import base64
import contextlib
import hashlib
import http.server
import json
import socket
import ssl
import sys
import threading
import time
import urllib.error
import urllib.request

from relay import carry

HANG_SECONDS = 60


def ask_real_server(method, path, body):
    with open(sys.argv[2]) as file:
        config = json.load(file)
    cluster = config["clusters"][0]["cluster"]
    authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
    headers = {"Authorization": "Bearer " + config["users"][0]["user"]["token"],
               "Content-Type": "application/json"}
    request = urllib.request.Request(cluster["server"] + path, body or None, headers, method=method)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}),
        urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=authority)))
    try:
        answer = opener.open(request)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    return {"status": answer.status, "body": answer.read().decode()}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def record(self, body=b""):
        with open(sys.argv[1], "a") as log:
            log.write(json.dumps({
                "method": self.command, "path": self.path, "headers": dict(self.headers),
                "port": self.client_address[1], "body": json.loads(body or "null")}) + "\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def send_body(self, step):
        body = step.get("body", "")
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        data += b" " * (step.get("flood", 0) << 20)
        self.begin(step.get("status", 200), {"Content-Length": len(data)} | step.get("headers", {}))
        self.wfile.write(data)

    def send_events(self, step):
        data = "".join(json.dumps(event) + "\n" for event in step["events"]).encode()
        self.begin(200, {"Transfer-Encoding": "chunked"})
        for at in range(0, len(data), 7):
            piece = data[at:at + 7]
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        if "then" not in step:
            self.wfile.write(b"0\r\n\r\n")

    def send_frames(self, step):
        salted = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(salted.encode()).digest()).decode()
        self.begin(101, {"Sec-WebSocket-Accept": accept,
                         "Sec-WebSocket-Protocol": step["websocket"]} | step.get("headers", {}))
        self.wfile.write(bytes.fromhex(step["frames"]))

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.record(body)
        step = next(steps, {"forward": True} if sys.argv[2:] else {"then": "hang"})
        if "forward" in step:
            step |= ask_real_server(self.command, self.path, body)
        if "events" in step:
            self.send_events(step)
        elif "websocket" in step:
            self.send_frames(step)
        elif "then" not in step:
            self.send_body(step)
        if step.get("then") == "hang":
            time.sleep(HANG_SECONDS)
        self.close_connection = "then" in step

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def do_CONNECT(self):
        self.record()
        with socket.create_connection(("127.0.0.1", int(self.path.rpartition(":")[2]))) as far:
            self.begin(200, {})
            threading.Thread(target=carry, args=(far, self.connection), daemon=True).start()
            carry(self.connection, far)
        self.close_connection = True


steps = iter(json.load(sys.stdin))
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
