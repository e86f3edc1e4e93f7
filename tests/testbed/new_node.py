"""Leads to an API server on the loopback, but fails each exec as it does for a node that is new.

new_node.py KUBECONFIG FILE    prints its port, for plain HTTP

While FILE exists, an exec gets the error that it holds, and a line is added to FILE.refused. While
FILE.no-events exists, a request for events gets no answer. The kubeconfig is JSON, with a client
certificate.
"""

import base64
import json
import os
import select
import socket
import socketserver
import ssl
import sys

with open(sys.argv[1]) as file:
    config = json.load(file)
cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
with open(os.memfd_create("identity"), "wb") as file:
    file.writelines(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
    file.flush()
    tls.load_cert_chain(f"/proc/self/fd/{file.fileno()}")


def refusal():
    try:
        with open(sys.argv[2]) as file:
            body = json.dumps({"kind": "Status", "status": "Failure", "code": 500, "message": file.read().strip()})
    except FileNotFoundError:
        return None
    with open(f"{sys.argv[2]}.refused", "a") as file:
        print("exec", file=file)
    return f"HTTP/1.1 500 Internal Server Error\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        address = ("127.0.0.1", int(cluster["server"].rpartition(":")[2]))
        with tls.wrap_socket(socket.create_connection(address), server_hostname=address[0]) as server:
            server.settimeout(0.01)  # what makes it readable may be only TLS's own
            while True:
                source = select.select([self.request, server], [], [])[0][0]
                try:
                    data = source.recv(1 << 16)
                except TimeoutError:
                    continue
                if not data:
                    return
                if source is server:
                    self.request.sendall(data)
                elif b"/exec?" in data.partition(b"\r")[0] and (answer := refusal()):
                    return self.request.sendall(answer)
                elif b"/events?" in data.partition(b"\r")[0] and os.path.exists(f"{sys.argv[2]}.no-events"):
                    continue
                else:
                    server.settimeout(None)
                    server.sendall(data)
                    server.settimeout(0.01)


with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
    print(relay.server_address[1], flush=True)
    relay.serve_forever()
