"""web.py FOLDER [dns]: servers on loopback for the proxy to reach, until ended or for ten minutes.

Writes their ports (https, http, an upstream proxy) to FOLDER/ports, their authority to
FOLDER/ca.pem, and a JSON line for each whole request to FOLDER/seen. Serves FOLDER/files at /files,
and as a git server at /git, and is S3 at /bucket.
With `dns`, in a network namespace of its own, it also answers every name with 127.0.0.1.
"""

import base64
import gzip
import http.server
import json
import os
import queue
import re
import select
import socket
import ssl
import struct
import subprocess
import sys
import threading
import time
import urllib.parse
import zlib

import web_model
import web_s3
import web_socket

NAMES = "DNS:api.test,DNS:other.test,DNS:*.wild.test,DNS:localhost,IP:127.0.0.1"
LIFE_SECONDS = 600
BLOCK = b"x" * (1 << 20)
OBJECTS = {}
TURNS = queue.Queue()


def through(*command):
    return lambda data: subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


CODINGS = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "members": lambda data: gzip.compress(data[:-9], mtime=0) + gzip.compress(data[-9:], mtime=0),
    "deflate": zlib.compress,
    "bare": lambda data: zlib.compress(data)[2:-4],
    "br": through("brotli", "-q", "4"),
    "zstd": through("zstd"),
    "xz": through("xz"),
    "base64": base64.b64encode,
}


def gzip_packer():
    packer = zlib.compressobj(wbits=31)
    return lambda data: packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


def brotli_packer():
    import brotli
    packer = brotli.Compressor()
    return lambda data: packer.process(data) + packer.flush()


# For a stream: each piece can be decoded as soon as it has arrived.
PACKERS = {"identity": lambda: bytes, "gzip": gzip_packer, "br": brotli_packer, "zstd": lambda: CODINGS["zstd"]}


def record(**facts):
    with open("seen", "a") as file:
        file.write(json.dumps(facts) + "\n")


class Quiet(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass


class Site(Quiet):
    """The last segment of a path picks the answer."""

    def pieces(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            length = int(self.headers["Content-Length"] or 0)
            body = self.rfile.read(length)
            if len(body) < length:
                raise EOFError
            yield body
            return
        while piece := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            yield piece

    def begin(self, status=200, length=None, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        framing = ("Transfer-Encoding", "chunked") if length is None else ("Content-Length", length)
        self.send_header(*framing)
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, pieces, **headers):
        self.begin(**headers)
        for piece in pieces:
            self.chunk(piece)
        self.chunk(b"")

    def send(self, body, status=200, **headers):
        self.begin(status, len(body), **headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_range(self, body, pace=None, statuses=(200, 206), **headers):
        """Of several ranges, as the first of a multipart body. `pace` is bytes for each chunk, and
        `statuses` are for the whole and for a part."""
        if asked := re.match(r"bytes=(\d+)-(\d*)(,?)", self.headers["Range"] or ""):
            first, last = int(asked[1]), min(int(asked[2] or len(body)), len(body) - 1)
            where = {} if asked[3] else {"Content_Range": f"bytes {first}-{last}/{len(body)}"}
            return self.send(body[first:last + 1], statuses[1], **where, **headers)
        if pace:
            return self.stream((body[at:at + int(pace)] for at in range(0, len(body), int(pace))), **headers)
        return self.send(body, statuses[0], **headers)

    def answer_as_s3(self):
        body = web_s3.read_upload(self.headers, self.rfile) if self.command == "PUT" else b""
        is_signed = web_s3.is_signed(self.command, self.path, self.headers)
        record(method=self.command, target=self.path, is_signed=is_signed,
               headers={name.lower(): value for name, value in self.headers.items()})
        if not is_signed:  # S3 too quotes the access key here
            return self.send(self.headers["Authorization"].encode(), 403)
        if body is None:
            return self.send(b"", 400)
        if self.command == "PUT":
            OBJECTS[self.path] = body, self.headers.get("Content-Encoding", "").replace("aws-chunked", "")
            return self.send(b"")
        body, coding = OBJECTS[self.path]
        return self.send_range(body, ETag=f'"{zlib.crc32(body)}"',
                               **{"Content_Encoding": coding} if coding else {})

    def answer_as_git(self, url, body):
        wanted = base64.b64encode(b"git:" + os.environ["REAL_KEY"].encode()).decode()
        if self.headers["Authorization"] != "Basic " + wanted:
            return self.send(b"", 401, WWW_Authenticate='Basic realm="git"')
        variables = dict(
            PATH=os.environ["PATH"], GIT_PROJECT_ROOT="files", GIT_HTTP_EXPORT_ALL="1", REMOTE_USER="git",
            REQUEST_METHOD=self.command, PATH_INFO=url.path.removeprefix("/git"), QUERY_STRING=url.query,
            CONTENT_TYPE=self.headers.get("Content-Type", ""), GIT_PROTOCOL=self.headers.get("Git-Protocol", ""),
            HTTP_CONTENT_ENCODING=self.headers.get("Content-Encoding", ""))
        output = subprocess.run(["git", "http-backend"], input=body, env=variables, stdout=subprocess.PIPE).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        return self.send(content, **dict(line.split(": ") for line in head.decode().splitlines()))

    def answer(self):
        url = urllib.parse.urlsplit(self.path)
        action = url.path.rpartition("/")[2]
        if url.path.startswith("/bucket/"):
            return self.answer_as_s3()
        if action == "duplex":
            return self.stream(piece.upper() for piece in self.pieces())
        body = b"".join(self.pieces())
        record(method=self.command, target=self.path, body=body[:4096].decode("latin-1"),
               size=len(body), port=self.client_address[1],
               headers={name.lower(): value for name, value in self.headers.items()})
        if url.path.startswith("/git/"):
            return self.answer_as_git(url, body)
        if url.path.startswith("/files/"):
            return super().do_GET()
        if hasattr(self, "serve_" + action):
            return getattr(self, "serve_" + action)(**dict(urllib.parse.parse_qsl(url.query)))
        return self.send(b"hello\n")

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    def serve_bytes(self, count):
        self.begin(length=count)
        for left in range(int(count), 0, -len(BLOCK)):
            self.wfile.write(BLOCK[:left])

    def serve_chunks(self, count):
        self.stream([BLOCK[:1000]] * (int(count) // 1000))

    def serve_redirect(self, to):
        self.send(b"", 302, Location=to)

    def serve_silence(self):
        select.select([self.connection], [], [], 60)
        self.close_connection = True

    def serve_events(self):
        """One event, and no second while the client stays."""
        self.begin(Content_Type="text/event-stream")
        self.chunk(b"data: first\n\n")
        self.serve_silence()

    def serve_packed_events(self):
        packer = zlib.compressobj(wbits=31)
        self.begin(Content_Type="text/event-stream", Content_Encoding="gzip")
        self.chunk(packer.compress(b"data: first\n\n") + packer.flush(zlib.Z_SYNC_FLUSH))
        self.serve_silence()

    def serve_turns(self, coding="identity", end="\n"):
        """Three events, each only once the client has asked for /next."""
        pack = PACKERS[coding]()
        self.begin(Content_Type="text/event-stream", Content_Encoding=coding)
        for number in range(3):
            self.chunk(pack(f"data: {number}{end}{end}".encode()))
            TURNS.get(timeout=60)
        self.chunk(b"")

    def serve_next(self):
        TURNS.put(None)
        self.send(b"")

    def serve_socket(self, **_):
        web_socket.serve(self, record)

    def serve_model(self, style, stream=None, coding=None, end="\n"):
        body = b"".join(web_model.events(style, end)) if stream else web_model.whole(style)
        body = CODINGS[coding](body) if coding else body
        self.stream((body[at:at + 7] for at in range(0, len(body), 7)),
                    Content_Type="text/event-stream" if stream else "application/json; charset=utf-8",
                    **{"Content_Encoding": coding} if coding else {})

    def serve_slow_model(self, ends):
        """The usage comes after the client has asked for /next, if it `ends` at all."""
        events = web_model.events("messages")
        self.begin(Content_Type="text/event-stream")
        self.chunk(b"".join(events[:2]))
        if ends == "no":
            return self.serve_silence()
        TURNS.get(timeout=60)
        for piece in b": wait\n\n", b": wait\n\n", *events[2:], b"":
            time.sleep(0.02)
            self.chunk(piece)

    def serve_busy(self):
        self.stream([b'{"error": "busy"}'], status=429, Content_Type="application/json")

    def serve_bomb(self):
        self.send(CODINGS["zstd"](BLOCK * 100), Content_Encoding="zstd")

    def serve_ambiguous(self):
        self.begin(Content_Length="3")
        self.chunk(b"")

    def serve_mirror(self, before=0, after=0, how="", label=None, pace=None):
        """The Authorization header amid that much other text, packed `how`, as `label` then says."""
        def filler(count):
            return b"".join(b"%07x." % (i * 2654435761 % (1 << 28)) for i in range(int(count) // 8))
        body = filler(before) + self.headers["Authorization"].encode() + filler(after)
        for name in how.split():
            body = CODINGS[name](body)
        self.send_range(body, pace, ETag=f'"{zlib.crc32(body)}"', X_Crc=zlib.crc32(body),
                        **{"Content_Encoding": label} if label else {})

    def serve_refusal(self, part_status):
        """An error page that quotes the Authorization header, and can be had in ranges."""
        self.send_range(self.headers["Authorization"].encode(), statuses=(401, int(part_status)))

    def serve_echo(self):
        self.send(b"hello\n", X_Key=self.headers["Authorization"])


class UpstreamProxy(Quiet):
    """Whatever host it is asked for, it connects to this process's own ports."""

    def do_CONNECT(self):
        record(method="CONNECT", target=self.path)
        port = int(self.path.rpartition(":")[2])
        if port not in PORTS:
            return self.send_error(403)
        with socket.create_connection(("127.0.0.1", port)) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {server: self.connection, self.connection: server}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.close_connection = True


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def server_bind(self):  # without the look-up of its own name
        self.socket.bind(self.server_address)

    def handle_error(self, *_):  # clients are cut off on purpose
        pass


def answer_names(listener):
    while True:
        query, asker = listener.recvfrom(512)
        name = query[12:query.index(0, 12) + 1]
        question = query[12:12 + len(name) + 4]
        answer = b""
        if question.endswith(b"\0\1\0\1"):  # for an IPv4 address
            record(method="DNS", target=re.sub(rb"[\0-\x1f]", b".", name).decode().strip("."))
            answer = question + struct.pack("!IH4B", 0, 4, 127, 0, 0, 1)
        head = query[:2] + struct.pack("!5H", 0x8180, 1, bool(answer), 0, 0)
        listener.sendto(head + question + answer, asker)


def certify(name, *options):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                    "-nodes", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
                    *options], check=True, capture_output=True)


def start(handler, tls=None):
    server = Server(("127.0.0.1", 0), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.socket.getsockname()[1]


os.chdir(sys.argv[1])
certify("ca")
certify("stranger")
certify("site", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={NAMES}")
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("site.pem", "site.key")
PORTS = start(Site, context), start(Site), start(UpstreamProxy)
if sys.argv[2:] == ["dns"]:
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    threading.Thread(target=answer_names, args=[names], daemon=True).start()
with open("ports.new", "w") as ports:
    print(*PORTS, file=ports)
os.rename("ports.new", "ports")
time.sleep(LIFE_SECONDS)
