"""agent_driver.py COMMAND...

Plays sbx-pod to the agent behind COMMAND, and prints each frame that matters. Its stdin says what
to send, a line each: "file PATH TEXT", "link PATH TEXT", "argument TEXT", "variable TEXT",
"start [PIDS]", "restart", "junk", "await TYPE", "copy PATH HOST_PATH", "preload MILLISECONDS",
"claim". With "usage" it prints the last CPU time in milliseconds, and peak of memory in MiB, and
with "cgroups" the versions that the agent saw for memory and CPU.

For a live pod: "live", "begin [NAME=NUMBER]...", "input LINE", "finish", "mark", "listen PORT",
"export", "sleep SECONDS". "idle" is printed with whether the workspace has changed, and "held"
prints the rest of it: the memory and the disk in MiB, and the tasks.
"""
import struct
import subprocess
import sys
import time

SENT = {"file": 0x100, "argument": 0x101, "variable": 0x102, "start": 0x103, "data": 2,
        "claim": 0x106, "preload": 0x10E, "begin": 0x10F, "finish": 0x110, "mark": 0x111,
        "listen": 0x10A, "export": 0x109}
HEARD = {2: "data", 0x200: "hello", 0x201: "started", 0x202: "failed", 0x204: "end",
         0x207: "done", 0x208: "unloaded", 0x206: "open", 0x209: "idle"}
STEP = {"run_ms": 20000, "cpu_ms": 0, "cpu_millis": 0, "pids": 8, "files": 100, "has_ip": 0,
        "incoming_bytes": 0, "incoming_files": 0, "disk_padding": 0, "other_padding": 0}
CHANNEL_STDIN, CHANNEL_FILE, CHANNEL_ARCHIVE, CHANNEL_TUNNEL = 0, 3, 4, 0x100
FRAME_DATA, FRAME_CLOSE = 2, 4
FRAME_USAGE = 0x203
usage = []
held = []
cgroups = []
agent = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
answers = open(agent.stdout.fileno(), "rb", closefd=False)


def send(kind, *numbers, text="", channel=CHANNEL_FILE):
    payload = struct.pack(f"<{len(numbers)}q", *numbers) + (text.encode() if isinstance(text, str) else text)
    agent.stdin.write(struct.pack("<HHI", SENT[kind], channel, len(payload)) + payload)


def print_archive(archive):
    """The files that came with their content."""
    names = []
    while archive[0]:
        kind, withheld, _, length, size = struct.unpack_from("<BBHIQ", archive)
        names += [archive[24:24 + length].decode()] * (kind == 1 and not withheld)
        archive = archive[24 + length + (0 if withheld else size):]
    print("archive", *names)


def hear(wanted):
    archive = b""
    while header := answers.read(8):
        kind, channel, length = struct.unpack("<HHI", header)
        payload = answers.read(length)
        if channel == CHANNEL_ARCHIVE and kind == FRAME_CLOSE:
            print_archive(archive)
            return
        if channel >= CHANNEL_ARCHIVE and kind == FRAME_DATA:
            archive += payload * (channel < CHANNEL_TUNNEL)
            continue
        name = HEARD.get(kind)
        cause = b"%d" % sum(payload[:1])
        text = {"data": payload, "failed": payload[16:], "end": cause, "idle": cause,
                "unloaded": cause + b" " + payload[16:]}.get(name, b"")
        if kind == FRAME_USAGE:
            usage[:] = struct.unpack_from("<2q", payload)
        if name == "hello":
            cgroups[:] = struct.unpack_from("<2q", payload, 24)
        if name == "idle":
            held[:] = struct.unpack_from("<5q", payload)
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
        send("preload", int(rest), 0, 8, 64, 0, 0, 0, 0, 0)
    elif word == "claim":
        send("claim", 0, 0)
    elif word == "usage":
        print("usage", usage[0], usage[1] >> 20)
    elif word == "cgroups":
        print("cgroups", *cgroups)
    elif word == "start":
        send("variable", text="PATH=/usr/bin")
        send("start", 20000, 0, int(rest or 8), 64, 100, 0, 0, 0, 0)
    elif word == "live":
        send("variable", text="PATH=/usr/bin")
        send("start", 60000, 0, 8, 64, 100, 0, 0, 0, 1)
    elif word == "begin":
        send("begin", *map(int, (STEP | dict(pair.split("=") for pair in rest.split())).values()))
    elif word == "input":
        send("data", text=rest + "\n", channel=CHANNEL_STDIN)
    elif word == "listen":
        send("listen", 0x7F000001, int(rest))
    elif word == "export":
        send("export", 1, 1 << 30, 100, 0, 0, 1, channel=CHANNEL_ARCHIVE)
        hear("archive")
    elif word == "held":
        print("held", held[1] >> 20, held[2] >> 20, held[4])
    elif word == "sleep":
        time.sleep(float(rest))
    elif word == "restart":
        send("start", 20000, 0, 8, 64, 100, 0, 0, 0, 0)
    elif word == "junk":
        agent.stdin.write(b"\xff" * 8)
    else:
        send(word, text=rest)
agent.stdin.close()
print("exit", agent.wait())
