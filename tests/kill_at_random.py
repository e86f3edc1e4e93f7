"""kill_at_random.py SEED AT_ONCE COMMAND... < OPERANDS: runs COMMAND once with each line as its last
argument. The first few runs are timed, and each other gets SIGKILL at a random moment of so long a
life. Prints how many were killed."""

import concurrent.futures
import random
import signal
import statistics
import subprocess
import sys
import time

TIMED = 4
seed, at_once, *command = sys.argv[1:]
operands = sys.stdin.read().splitlines()


def run(operand, seconds=None):
    quiet = dict.fromkeys(("stdin", "stdout"), subprocess.DEVNULL)
    with subprocess.Popen([*command, operand], **quiet) as process:
        began = time.monotonic()
        if seconds is not None:
            time.sleep(seconds)
            process.kill()
    if process.returncode not in (0, -signal.SIGKILL):
        sys.exit(f"{command[0]} {operand} ended with {process.returncode}")
    return time.monotonic() - began, process.returncode != 0


with concurrent.futures.ThreadPoolExecutor(int(at_once)) as pool:
    life = statistics.median_low(seconds for seconds, _ in pool.map(run, operands[:TIMED]))
    chance = random.Random(seed)
    moments = [chance.uniform(0, life) for _ in operands[TIMED:]]
    print(sum(was_killed for _, was_killed in pool.map(run, operands[TIMED:], moments)))
