"""For programs in a sandbox that need to say exactly what goes to the proxy."""

import http.client
import os
import socket
import ssl
import urllib.parse

SITE = os.environ["SITE"]  # host:port, for https
PLAIN = os.environ["PLAIN"]  # and for http
KEY = os.environ.get("API_KEY")


def dial():
    proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
    return socket.create_connection((proxy.hostname, proxy.port), timeout=60)


def tunnel(site=SITE, name=None):
    """Verifies as strictly as Python 3.13 does by default."""
    connection = dial()
    connection.sendall(f"CONNECT {site} HTTP/1.1\r\nHost: {site}\r\n\r\n".encode())
    assert connection.recv(100).startswith(b"HTTP/1.1 200")
    context = ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.check_hostname = name is None
    return context.wrap_socket(connection, server_hostname=name or site.rpartition(":")[0])


def head(line, *headers, site=SITE):
    return "\r\n".join([f"{line} HTTP/1.1", f"Host: {site}", *headers, "", ""])


def chunk(text):
    return f"{len(text):x}\r\n{text}\r\n"


def send(text, connection=None):
    """Returns the response, with its body unread."""
    connection = connection or tunnel()
    connection.sendall(text.encode("latin-1"))
    response = http.client.HTTPResponse(connection, method=text.partition(" ")[0])
    response.begin()
    return response


def show(text, connection=None):
    response = send(text, connection)
    try:
        body = response.read().decode().strip()
        print(response.status, body if len(body) < 300 else len(body))
    except (http.client.IncompleteRead, OSError):
        print(response.status, "cut")


def ask(line, *headers, body=None, site=SITE):
    length = [] if body is None else [f"Content-Length: {len(body)}"]
    show(head(line, *headers, *length, site=site) + (body or ""), tunnel(site))
