import io
import os

readline = io.BytesIO(os.read(0, os.fstat(0).st_size)).readline
for _ in range(int(readline())):
    print(sum(map(int, readline().split())))
