"""As much of S3 as boto3 needs to put and get an object: signatures, checksums and aws-chunked."""

import base64
import hashlib
import hmac
import io
import re
import urllib.parse
import zlib

SECRET_KEY = "the-secret-key-of-the-test"


def is_signed(method, target, headers):
    """By Signature Version 4, over the headers as they arrived."""
    scope, names, signature = re.search(r"Credential=\S+/(\d{8}/\S+), SignedHeaders=(\S+), Signature=(\w+)",
                                        headers["Authorization"]).groups()
    url = urllib.parse.urlsplit(target)
    request = "\n".join([method, url.path, url.query, *(f"{name}:{headers[name]}" for name in names.split(";")),
                         "", names, headers["X-Amz-Content-SHA256"]])
    text = "\n".join(["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope,
                      hashlib.sha256(request.encode()).hexdigest()])
    key = b"AWS4" + SECRET_KEY.encode()
    for part in *scope.split("/"), text:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


def read_chunks(file):
    """Returns the chunks and the trailers."""
    chunks = []
    while size := int(file.readline(), 16):
        chunks.append(file.read(size + 2)[:-2])
    lines = iter(lambda: file.readline().decode().strip(), "")
    return chunks, {name: value.strip() for name, value in (line.split(":") for line in lines)}


def read_upload(headers, file):
    """Returns the object, or None if it is damaged. Newer clients wrap their chunks in HTTP's."""
    if headers["Transfer-Encoding"] == "chunked":
        chunks, trailers = read_chunks(file)
    else:
        chunks, trailers = [file.read(int(headers["Content-Length"]))], {}
    if "aws-chunked" not in headers.get("Content-Encoding", ""):
        return b"".join(chunks)
    if not trailers:
        chunks, trailers = read_chunks(io.BytesIO(b"".join(chunks)))
    body = b"".join(chunks)
    checksum = base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()
    is_whole = trailers == {"x-amz-checksum-crc32": checksum}
    return body if is_whole and all(len(chunk) >= 8192 for chunk in chunks[:-1]) else None
