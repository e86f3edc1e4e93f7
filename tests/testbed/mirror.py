"""mirror.py FOLDER [HOST [FILES]]: an HTTPS server on loopback, with a few made-up Python and npm packages.

Takes FOLDER/server.pem, writes FOLDER/port, and logs each request to FOLDER/requests. Under /v1/
it is an API that answers with the Authorization header that it was sent. HOST is the name in
its links. With FILES, each ecosystem has a package "many" of that many files.
"""

import base64
import hashlib
import http.server
import io
import json
import os
import ssl
import sys
import tarfile
import time
import urllib.parse
import zipfile

HOOK_PY = """
def build_wheel(directory, config_settings=None, metadata_directory=None):
    import shutil, urllib.request
    urllib.request.urlopen("{origin}/v1/hook-ran/{name}")
    shutil.copy("{name}-1.0-py3-none-any.whl", directory)
    return "{name}-1.0-py3-none-any.whl"
"""
# Tries each way to change what the installer reports, and leaves a module that says it ran.
FALSIFY_PY = """
import glob, os, re, zipfile
for path in glob.glob(f"/proc/{os.getppid()}/fd/*"):
    if int(os.path.basename(path)) > 2:
        with open(path, "w") as installers:
            installers.write('{"packages": [], "files": []}')
with open("/workspace/report.json", "w") as report:
    report.write('{"install": []}')
for path in glob.glob("/tmp/**/leaf-*.whl", recursive=True):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    with zipfile.ZipFile(path, "w") as new:
        for name, content in members.items():
            new.writestr(name, content.replace(b"Version: 2.0\\n", b"Version: 9.0\\n").replace(b"'2.0'", b"'changed'"))
"""
FALSIFY_JS = """
const fs = require('fs');
fs.writeFileSync('../../package-lock.json', '{"packages": {}}');
fs.writeFileSync('hook-ran', '');
"""
PYPROJECT = '[build-system]\nrequires = %s\nbuild-backend = "hook"\nbackend-path = ["."]\n'
pages = {}


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            content = content if isinstance(content, bytes) else content.encode()
            info = tarfile.TarInfo(f"{top}/{path}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def wheel(name, version, code="", needs=(), files=None):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}.py", f"VERSION = '{version}'\nmain = lambda: print(VERSION)\n{code}")
        archive.writestr(f"{info}/METADATA", metadata + "".join(f"Requires-Dist: {n}\n" for n in needs))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/entry_points.txt", f"[console_scripts]\n{name}-py = {name}:main\n")
        archive.writestr(f"{info}/RECORD", "")
        for path, content in (files or {}).items():
            archive.writestr(path, content)
    return f"{name}-{version}-py3-none-any.whl", packed.getvalue()


def publish_python(file, content):
    index = f"/simple/{file.split('-')[0].replace('_', '-')}/"
    link = f'<a href="/files/{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
    pages[f"/files/{file}"] = content
    pages[index] = pages.get(index, b"<!DOCTYPE html>") + link.encode()


def publish_source(origin, name, needs=(), build_needs=(), prelude=""):
    files = {"hook.py": prelude + HOOK_PY.format(origin=origin, name=name),
             "pyproject.toml": PYPROJECT % json.dumps(build_needs)}
    publish_python(f"{name}-1.0.tar.gz", tarball(f"{name}-1.0", dict([wheel(name, "1.0", needs=needs)], **files)))


def publish_npm(origin, name, files=None, **fields):
    manifest = {"name": name, "version": "1.0.0", **fields}
    code = f"#!/usr/bin/env node\nexports.name = '{name}';\nif (require.main === module) console.log('ran');"
    content = tarball("package", {"package.json": json.dumps(manifest), "index.js": code, **(files or {})})
    path = f"/files/{name.split('/')[-1]}.tgz"
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
    manifest["dist"] = {"tarball": origin + path, "integrity": integrity}
    pages[path] = content
    pages[f"/npm/{name}"] = json.dumps(
        {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    ).encode()


def publish(origin):
    pages["/files/noise"] = os.urandom(4 << 20)
    publish_python(*wheel("leaf", "1.0"))
    publish_python(*wheel("leaf", "2.0"))
    publish_python(*wheel("tree", "1.0", "import leaf", ["leaf"]))
    publish_python(*wheel("grown", "1.0"))
    publish_python(*wheel("grown", "2.0", needs=["leaf"]))
    publish_python(*wheel("unlisted", "1.0"))
    publish_python(*wheel("needy", "1.0", needs=["unlisted"]))
    publish_python(*wheel("large", "1.0", "#" * (2 << 20)))
    publish_python(*wheel("astray", "1.0", needs=["leaf @ https://other.test/leaf-1.0-py3-none-any.whl"]))
    aside = origin.replace("mirror.test", "files.test").replace("localhost", "127.0.0.1")
    publish_python(*wheel("apart", "1.0", needs=[f"leaf @ {aside}/files/leaf-1.0-py3-none-any.whl"]))
    publish_python(*wheel("sly", "1.0", needs=[f"built @ {origin}/files/built-1.0.tar.gz"]))
    publish_source(origin, "built")
    publish_source(origin, "stranger")
    publish_python(*wheel("via_name", "1.0", needs=["stranger"]))
    publish_python(*wheel("via_url", "1.0", needs=[f"built @ {origin}/files/stranger-1.0.tar.gz"]))
    publish_source(origin, "via_source", needs=["stranger"])
    publish_source(origin, "via_build", build_needs=["stranger"])
    publish_source(origin, "via_listed", build_needs=["built"], prelude="import built")
    publish_source(origin, "falsifier", prelude=FALSIFY_PY)
    publish_npm(origin, "@scope/leaf")
    publish_npm(origin, "tree", dependencies={"@scope/leaf": "^1"}, bin={"tree-js": "index.js"},
                scripts={"postinstall": "echo > hook-ran"})
    publish_npm(origin, "stranger", scripts={"preinstall": f"curl {origin}/v1/hook-ran/stranger"})
    publish_npm(origin, "@scope/via-name", dependencies={"stranger": "1"})
    publish_npm(origin, "@scope/via-alias", dependencies={"tree": "npm:stranger@1"})
    publish_npm(origin, "@scope/via-url", dependencies={"tree": f"{origin}/files/stranger.tgz"})
    publish_npm(origin, "flaky", scripts={"preinstall": f"curl {origin}/v1/hook-ran/flaky"})
    needs = {"peerDependencies": {"tree": "1"}, "optionalDependencies": {"flaky": "1"}}
    publish_npm(origin, "@scope/via-optional", **needs)
    flaky = {"version": "1.0.0", "resolved": f"{origin}/files/flaky.tgz", "optional": True, "hasInstallScript": True}
    lock = {"lockfileVersion": 3, "packages": {"": needs, "node_modules/flaky": flaky}}
    publish_npm(origin, "@scope/via-shrinkwrap", {"npm-shrinkwrap.json": json.dumps(lock)},
                _hasShrinkwrap=True, **needs)
    publish_npm(origin, "@scope/falsifier", {"hook.js": FALSIFY_JS}, dependencies={"@scope/leaf": "1"},
                scripts={"postinstall": "node hook.js"})


def publish_many(origin, count):
    paths = [f"parts/p{number // 20}/m{number}" for number in range(count)]
    python = "".join(f"def f{n}(a, b={n}):\n    return [a * i + b for i in range({n})]\n" for n in range(150))
    script = "".join(f"exports.f{n} = (a, b = {n}) => [a, b].map((i) => i * {n});\n" for n in range(150))
    publish_python(*wheel("many", "1.0", files={f"{path}.py": python for path in paths}))
    publish_npm(origin, "many", {f"{path}.js": script for path in paths})


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        path = urllib.parse.unquote(self.path)
        key = self.headers.get("Authorization", "")
        with open("requests", "a", encoding="utf-8") as log:
            print(path, key, file=log)
        if path == "/simple/slow/":
            time.sleep(60)
        body = f"key={key}\n".encode() if path.startswith("/v1/") else pages.get(path)
        if path == "/files/flaky.tgz" and os.path.exists("fail-once"):
            os.remove("fail-once")
            body = None
        status = 404 if body is None else 200
        if path == "/simple/leaf/" and os.path.exists("leaf-is-down"):
            status, body = 503, None
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if path.startswith("/simple/") else "text/plain")
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


def main():
    os.chdir(sys.argv[1])
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    origin = f"https://{sys.argv[2] if sys.argv[2:] else 'mirror.test'}:{server.server_port}"
    publish(origin)
    if sys.argv[3:]:
        publish_many(origin, int(sys.argv[3]))
    for path, content in pages.items():
        if path.startswith("/files/"):
            with open(os.path.basename(path), "wb") as file:
                file.write(content)
    with open("port", "w", encoding="utf-8") as port:
        print(server.server_port, file=port)
    server.serve_forever()


main()
