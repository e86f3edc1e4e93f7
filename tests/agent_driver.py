"""agent_driver.py COMMAND...

Plays sbx-pod to the agent behind COMMAND, and prints each frame that matters. Its stdin says what
to send, a line each: "file PATH TEXT", "link PATH TEXT", "argument TEXT", "variable TEXT",
"start [PIDS]", "restart", "junk", "await TYPE", "copy PATH HOST_PATH", "preload MILLISECONDS",
"claim". With "usage" it prints the last CPU time in milliseconds, and peak of memory in MiB.
"""
import struct
import subprocess
import sys

SENT = {"file": 0x100, "argument": 0x101, "variable": 0x102, "start": 0x103, "data": 2,
        "claim": 0x106, "preload": 0x10E}
HEARD = {2: "data", 0x200: "hello", 0x201: "started", 0x202: "failed", 0x204: "end",
         0x207: "done", 0x208: "unloaded"}
CHANNEL_FILE = 3
FRAME_USAGE = 0x203
usage = []
agent = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
answers = open(agent.stdout.fileno(), "rb", closefd=False)


def send(kind, *numbers, text=""):
    payload = struct.pack(f"<{len(numbers)}q", *numbers) + (text.encode() if isinstance(text, str) else text)
    agent.stdin.write(struct.pack("<HHI", SENT[kind], CHANNEL_FILE, len(payload)) + payload)


def hear(wanted):
    while header := answers.read(8):
        kind, _, length = struct.unpack("<HHI", header)
        payload = answers.read(length)
        name = HEARD.get(kind)
        cause = b"%d" % sum(payload[:1])
        text = {"data": payload, "failed": payload[16:], "end": cause,
                "unloaded": cause + b" " + payload[16:]}.get(name, b"")
        if kind == FRAME_USAGE:
            usage[:] = struct.unpack_from("<2q", payload)
        if name:
            print(f"{name} {text.decode()}".strip())
        if name == wanted:
            return


for line in sys.stdin:
    word, _, rest = line.strip().partition(" ")
    if word == "await":
        hear(rest)
    elif word in ("file", "link"):
        path, text = rest.split(" ", 1)
        send("file", 0o644, len(text), 2 * (word == "link"), 0, 0, 0, text=path)
        send("data", text=text)
    elif word == "copy":
        path, source = rest.split(" ", 1)
        with open(source, "rb") as file:
            content = file.read()
        send("file", 0o644, len(content), 0, 0, 0, 0, text=path)
        send("data", text=content)
    elif word == "preload":
        send("variable", text="PATH=/usr/bin")
        send("preload", int(rest), 0, 8, 64, 0, 0, 0, 0)
    elif word == "claim":
        send("claim", 0, 0)
    elif word == "usage":
        print("usage", usage[0], usage[1] >> 20)
    elif word == "start":
        send("variable", text="PATH=/usr/bin")
        send("start", 20000, 0, int(rest or 8), 64, 100, 0, 0, 0)
    elif word == "restart":
        send("start", 20000, 0, 8, 64, 100, 0, 0, 0)
    elif word == "junk":
        agent.stdin.write(b"\xff" * 8)
    else:
        send(word, text=rest)
agent.stdin.close()
print("exit", agent.wait())
