"""Runs a command as a stricter host would, with some system calls failing.

deny_calls.py ERRNO CALL[,CALL]... COMMAND...

CALL:MASK fails only when the first argument has all of those bits.
"""

import ctypes
import errno
import os
import sys

ALLOW, FAIL_WITH, MASKED_EQUAL = 0x7FFF0000, 0x50000, 7


class Comparison(ctypes.Structure):
    _fields_ = [
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("mask", ctypes.c_uint64),
        ("value", ctypes.c_uint64),
    ]


seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
action = FAIL_WITH | getattr(errno, sys.argv[1])
for call in sys.argv[2].split(","):
    name, _, mask = call.partition(":")
    bits = int(mask or "0", 0)
    number = seccomp.seccomp_syscall_resolve_name(name.encode())
    when = ctypes.byref(Comparison(0, MASKED_EQUAL, bits, bits))
    if seccomp.seccomp_rule_add_array(rules, action, number, 1 if bits else 0, when) != 0:
        sys.exit(f"cannot deny {call}")
if seccomp.seccomp_load(rules) != 0:
    sys.exit("cannot load the filter")
os.execvp(sys.argv[3], sys.argv[3:])
