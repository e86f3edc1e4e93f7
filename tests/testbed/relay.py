"""relay.py PORT [NETWORK_NAMESPACE]

Listens on a free port of the loopback, prints its number, and carries each connection to PORT on
the loopback of that namespace, or of its own. Killed, it looks like a server that went away;
stopped, like one that fell silent.
"""
import contextlib
import ctypes
import os
import socket
import sys
import threading

CLONE_NEWNET = 0x40000000


def carry(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def serve(near, port):
    with near, contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as far:
        for end in near, far:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=carry, args=(far, near), daemon=True)
        back.start()
        carry(near, far)
        back.join()


def main(port, namespace=None):
    listener = socket.create_server(("127.0.0.1", 0), backlog=256)
    if namespace and ctypes.CDLL(None).setns(os.open(namespace, os.O_RDONLY), CLONE_NEWNET):
        sys.exit(f"cannot enter {namespace}")
    print(listener.getsockname()[1], flush=True)
    while True:
        threading.Thread(target=serve, args=(listener.accept()[0], int(port)), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
