"""chain.py STATE_DIR [PER_SEGMENT] < RECORDS: writes a whole audit log, as sbx(7) describes it."""

import hashlib
import json
import os
import sys

DEFAULTS = {"kind": "record", "version": 1, "event": "start", "tool": "sbx-run",
            "time": "2020-01-01T00:00:00.000Z", "execution_id": None, "tenant_id": None,
            "contract_digest": None}
encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def write_log(directory, records, per_segment):
    current, prev = f"{directory}/audit.jsonl", "0" * 64
    os.makedirs(f"{directory}/audit", exist_ok=True)
    log = open(current, "wb")
    for seq, fields in enumerate(records, 1):
        if seq > 1 and (seq - 1) % per_segment == 0:
            log.close()
            os.rename(current, f"{directory}/audit/{seq - 1:016}.jsonl")
            log = open(current, "wb")
        form = encode({**DEFAULTS, **fields, "seq": seq, "prev": prev}).encode()
        prev = hashlib.sha256(form).hexdigest()
        log.write(b'%s,"hash":"%s"}\n' % (form[:-1], prev.encode()))
    log.close()


if __name__ == "__main__":
    write_log(sys.argv[1], map(json.loads, sys.stdin), int(sys.argv[2]) if sys.argv[2:] else 10**9)
