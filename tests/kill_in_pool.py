"""kill_in_pool.py SEED RUNNER: until that process has ended, sends SIGKILL at random moments to one
of the processes beneath it: a launcher, a template, or one of a sandbox's. Prints how many."""

import contextlib
import os
import random
import select
import signal
import sys
from pathlib import Path

chance = random.Random(sys.argv[1])
runner = int(sys.argv[2])


def descendants(pid: int) -> list[int]:
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in map(int, (task / "children").read_text().split()):
                found += child, *descendants(child)
    return found


def kill_one() -> bool:
    """It is looked for again once it is held, since its id may have gone to another process."""
    try:
        victim = chance.choice(descendants(runner))
        with open(os.pidfd_open(victim), "rb", 0) as held:
            if victim not in descendants(runner):
                return False
            signal.pidfd_send_signal(held.fileno(), signal.SIGKILL)
    except (IndexError, ProcessLookupError):
        return False
    return True


ended, killed = os.pidfd_open(runner), 0
while not select.select([ended], [], [], chance.expovariate(1 / 0.08))[0]:
    killed += kill_one()
print(killed)
