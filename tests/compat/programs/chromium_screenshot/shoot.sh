#!/bin/sh
# Chromium's own sandbox needs namespaces, which a sandbox denies.
chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync \
    --user-data-dir="$(mktemp -d)" --window-size=400,300 --screenshot=out/page.png \
    "file://$PWD/page.html" >&2 && wc -c <out/page.png
