"""The server's end of a WebSocket, with every frame under the test's control."""

import base64
import hashlib
import json
import struct

TEXT, BINARY, CLOSE, PING, PONG = 1, 2, 8, 9, 10


def frame(opcode, data, is_last=True):
    size = len(data)
    length = (bytes([size]) if size < 126 else
              struct.pack("!BH", 126, size) if size < 1 << 16 else struct.pack("!BQ", 127, size))
    return bytes([is_last << 7 | opcode]) + length + data


def read_frame(stream):
    first, second = stream.read(2)
    size = second & 127
    if size >= 126:
        size = int.from_bytes(stream.read(2 if size == 126 else 8), "big")
    assert second & 128, "a client's frame is masked"
    mask = (stream.read(4) * (size // 4 + 1))[:size]
    data = int.from_bytes(stream.read(size), "big") ^ int.from_bytes(mask, "big")
    return first & 15, first >> 7, data.to_bytes(size, "big")


def messages(stream):
    kind, message = 0, b""
    while True:
        opcode, is_last, data = read_frame(stream)
        if opcode >= CLOSE:
            yield opcode, data
            continue
        kind, message = opcode or kind, message + data
        if is_last:
            yield kind, message
            message = b""


def answer(opcode, data, secret):
    """An echo, but for a few words."""
    if data == b"secret in frames":
        return frame(TEXT, secret[:9], False) + frame(PING, b"") + frame(0, secret[9:])
    if data == b"secret in messages":
        return frame(TEXT, secret[:4]) + frame(TEXT, secret[4:])
    if data == b"secret in a ping":
        return frame(PING, secret)
    if data == b"respond":
        usage = {"input_tokens": 30, "output_tokens": 10, "total_tokens": 40}
        events = {"type": "response.text.delta", "delta": "hi"}, {"type": "response.done", "response": {"usage": usage}}
        return b"".join(frame(TEXT, json.dumps(event).encode()) for event in events)
    return b"" if opcode == PONG else frame(PONG if opcode == PING else opcode, data)


def serve(handler, record):
    key = handler.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    handler.close_connection = True
    handler.send_response(101)
    handler.send_header("Upgrade", "websocket")
    handler.send_header("Connection", "Upgrade")
    handler.send_header("Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode())
    handler.end_headers()
    for opcode, data in messages(handler.rfile):
        record(method="MESSAGE", opcode=opcode, body=data[:4096].decode("latin-1"), size=len(data))
        handler.wfile.write(answer(opcode, data, handler.headers.get("Authorization", "").encode()))
        if opcode == CLOSE:
            return
