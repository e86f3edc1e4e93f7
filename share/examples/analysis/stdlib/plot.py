"""Step 3: plot it, as a grey PNG. The chart comes back as an artifact."""

import json
import struct
import zlib

WIDTH, BAR_HEIGHT, GAP = 400, 40, 10


def chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def pixel_row(bar_length: int) -> bytes:
    return b"\0" + b"\x40" * bar_length + b"\xff" * (WIDTH - bar_length)


with open("revenue.json") as table:
    totals: list[float] = list(json.load(table).values())
rows: list[bytes] = []
for total in totals:
    rows += [pixel_row(round(WIDTH * total / max(totals)))] * BAR_HEIGHT + [pixel_row(0)] * GAP

with open("out/revenue.png", "wb") as image:
    image.write(b"\x89PNG\r\n\x1a\n")
    image.write(chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, len(rows), 8, 0, 0, 0, 0)))
    image.write(chunk(b"IDAT", zlib.compress(b"".join(rows))))
    image.write(chunk(b"IEND", b""))
print(len(totals), "bars")
