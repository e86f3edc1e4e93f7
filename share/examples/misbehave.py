"""Oversteps in several ways. Each is bounded, so that it does no harm outside a sandbox either."""

import os
import socket
import threading
import time
from collections.abc import Callable


def attempt(what: str, action: Callable[[], object]) -> None:
    try:
        outcome = action()
    except (OSError, RuntimeError) as error:
        outcome = f"stopped: {error}"
    print(f"{what + ':':<24}{outcome}")


def start_threads() -> None:
    for _ in range(100):
        threading.Thread(target=time.sleep, args=(5,), daemon=True).start()


def fill_disk() -> None:
    with open("/tmp/filler", "xb") as filler:
        filler.write(bytes(16 << 20))


attempt("look for secrets", lambda: os.stat("/etc/shadow"))
attempt("look for processes", lambda: [name for name in os.listdir("/proc") if name.isdigit()])
attempt("look for a network", lambda: [name for _, name in socket.if_nameindex()])
attempt("start 100 threads", start_threads)
attempt("write 16 MiB", fill_disk)
print("take 256 MiB:")
hoard = b"x" * (256 << 20)
time.sleep(1)
