"""forge_session.py PATTERN REPLACEMENT FILE...

Edits stored sessions of form 3 and makes their hashes fit, but for those of files' contents. The
replacement must be as long as what it replaces.
"""

import hashlib
import json
import re
import sys
from pathlib import Path

FIELDS_AT, HASH_AT = 80, 447


def digest(data):
    return hashlib.sha256(data).hexdigest().encode()


def forge(pattern, replacement, old):
    new = re.sub(pattern.encode(), replacement.encode(), old)
    assert new != old and len(new) == len(old)
    at = json.loads(new[FIELDS_AT:HASH_AT])["metadata_at"]
    metadata = json.loads(new[at:])
    index = new[metadata["index_at"] :][: metadata["archive_bytes"] + 64 * metadata["plain_files"]]
    new = new.replace(metadata["sha256"].encode(), digest(index))
    return new[:HASH_AT] + digest(new[:HASH_AT] + new[at:]) + new[HASH_AT + 64 :]


for file in map(Path, sys.argv[3:]):
    file.write_bytes(forge(*sys.argv[1:3], file.read_bytes()))
