"""agent_driver.py COMMAND...

Plays sbx-pod to the agent behind COMMAND, and prints each frame that matters. Its stdin says what
to send, a line each: "file PATH TEXT", "link PATH TEXT", "argument TEXT", "start", "restart",
"junk", "await TYPE".
"""
import struct
import subprocess
import sys

SENT = {"file": 0x100, "argument": 0x101, "variable": 0x102, "start": 0x103, "data": 2}
HEARD = {2: "data", 0x200: "hello", 0x201: "started", 0x202: "failed", 0x204: "end"}
CHANNEL_FILE = 3
agent = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
answers = open(agent.stdout.fileno(), "rb", closefd=False)


def send(kind, *numbers, text=""):
    payload = struct.pack(f"<{len(numbers)}q", *numbers) + text.encode()
    agent.stdin.write(struct.pack("<HHI", SENT[kind], CHANNEL_FILE, len(payload)) + payload)


def hear(wanted):
    while header := answers.read(8):
        kind, _, length = struct.unpack("<HHI", header)
        payload = answers.read(length)
        name = HEARD.get(kind)
        text = {"data": payload, "failed": payload[16:], "end": b"%d" % sum(payload[:1])}.get(name, b"")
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
    elif word == "start":
        send("variable", text="PATH=/usr/bin")
        send("start", 20000, 0, 8, 64, 100, 0, 0, 0)
    elif word == "restart":
        send("start", 20000, 0, 8, 64, 100, 0, 0, 0)
    elif word == "junk":
        agent.stdin.write(b"\xff" * 8)
    else:
        send(word, text=rest)
agent.stdin.close()
print("exit", agent.wait())
