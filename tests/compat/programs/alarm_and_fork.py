import os
import signal

print("once", flush=True)
child = os.fork()
if child == 0:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    signal.pause()
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
