import os
import socket

with open("data.txt", "w") as data:
    data.write("0123456789")
near, far = socket.socketpair()
with open("data.txt", "rb") as source:
    print(os.sendfile(near.fileno(), source.fileno(), 2, 4), far.recv(4))
    reader, writer = os.pipe()
    print(os.splice(source.fileno(), writer, 3), os.read(reader, 3))
