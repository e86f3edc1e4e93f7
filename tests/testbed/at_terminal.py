"""at_terminal.py SCREEN EARLY [ANSWER]... -- COMMAND...

Gives COMMAND a terminal as /dev/tty only. Types EARLY at once, then each ANSWER when it is asked
for, then an end of file. What the terminal showed goes to the file SCREEN. $TEST_COLUMNS
gives it a width.
"""

import fcntl
import os
import select
import struct
import subprocess
import sys
import termios

split = sys.argv.index("--")
screen, early, *answers = sys.argv[1:split]
near, far = os.openpty()
if "TEST_COLUMNS" in os.environ:
    fcntl.ioctl(far, termios.TIOCSWINSZ, struct.pack("4H", 24, int(os.environ["TEST_COLUMNS"]), 0, 0))
os.write(near, early.encode())
child = subprocess.Popen(
    sys.argv[split + 1 :],
    start_new_session=True,
    preexec_fn=lambda: fcntl.ioctl(far, termios.TIOCSCTTY, 0),
)
shown = b""
while True:
    has_ended = child.poll() is not None
    if select.select([near], [], [], 0.05)[0]:
        shown += os.read(near, 65536)
        if shown.endswith((b"yes or no: ", b"Why not? ")):
            os.write(near, answers.pop(0).encode() + b"\n" if answers else b"\x04")
    elif has_ended:
        break
with open(screen, "wb") as file:
    file.write(shown.replace(b"\r\n", b"\n"))
sys.exit(child.returncode)
