import contextlib, functools, glob, gzip, io, logging, os, shutil, sqlite3, sys, tarfile, tempfile
import zipfile, numpy as np, pandas as pd, matplotlib.pyplot as plt
from dataclasses import dataclass
from pathlib import Path
open("/etc/x", "w")
d = "etc"
open(f"/{d}/x", "w")
open("/tmp/x".replace("/tmp", "/etc"), "w")
open(os.getenv("LOG") or "/var/log/x", "a")
for i, (p, m) in enumerate(zip(["a", "/etc/x"], ["r", "w"])):
    open(p, m)
@contextlib.contextmanager
def place():
    yield "/etc"
with place() as d:
    open(d + "/x", "w")
os.chdir("..")
Path("x").touch()
Path.write_text(Path("/etc/x"), "")
shutil.unpack_archive("a.zip", "/srv")
logging.basicConfig(filename="/var/log/x")
np.zeros(3).tofile("/srv/x")
shutil.rmtree("/")
import atexit
atexit.register(shutil.rmtree, "/srv")
def save(p):
    open(p, "w")
open("/etc/hosts"); open("/etc/hosts", "rb"); open("/etc/hosts", encoding="ascii")
open(os.path.join(tempfile.gettempdir(), "x"), "w")
p = "/etc/hosts"
def save(p):
    open(p, "w")
save("out.txt")
defaults = {"out": "/srv/x"}
open({**defaults, "out": "x"}["out"], "w")
class Memory:
    def save(self, key): pass
    def to_csv(self, key): pass
Memory().save("/etc/x"); Memory().to_csv("/etc/x")
from PIL import Image
Image.open("/usr/share/a.png").save("out/a.png")
