import asyncio, builtins, functools, operator, os, subprocess, sys, threading
a = os.system
b = a
b("x")
def f(*mods, **named):
    named["m"].system("x")
f(1, m=os)
table = {"a": print, "b": os.system}
try:
    from fast import system
except ImportError:
    from os import system
system("x")
sys.modules.get("os").system("x")
operator.methodcaller("system", "x")(os)
getattr(os, "metsys"[::-1])("x")
match [1, os]:
    case [_, m]:
        m.system("x")
@print(os.system("x"))
def f(): pass
system = print
from os import *
system("x")
from asyncio import subprocess as s
s.create_subprocess_exec("x")
eval("1")
def eval(x): pass
from builtins import eval as e
e("1")
import argparse
argparse.ArgumentParser().add_argument("--x", type=eval)
import cProfile
cProfile.Profile().run("main()")
os.getenv.__globals__
from importlib import util
util.module_from_spec(util.find_spec("json"))
import pickle
pickle.loads(b"")
def f(p: subprocess.Popen, q: "list[subprocess.Popen]") -> list[subprocess.Popen]:
    r: subprocess.Popen | None = None
    return isinstance(p, (subprocess.Popen, int))
from re import *
compile("a")
def f(os, subprocess):
    os.system("x"), subprocess.run("x")
import timeit
timeit.timeit(lambda: 1, number=1)
