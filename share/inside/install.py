"""Runs in the install sandbox: installs the order with pip, and writes the tree to stdout.

lib/exec/parcel.h describes what is written. The last line on stderr says why it failed.
"""

import json
import os
import runpy
import sys

TARGET = os.path.abspath("packages")


def refuse_processes(event, _arguments):
    # --only-binary does not cover a dependency that is given by URL, and every build is a process.
    if event == "subprocess.Popen":
        raise PermissionError("a package needs building, and the policy allows no build hooks")


def run_pip(order):
    sys.argv = ["pip", "install", "--quiet", "--no-input", "--no-color", "--no-cache-dir"]
    sys.argv += ["--no-compile", "--disable-pip-version-check", "--retries=1"]
    sys.argv += ["--target", TARGET, "--report=report.json", "--index-url", order["url"]]
    if order["url"].startswith("http:"):
        sys.argv += ["--trusted-host", order["url"].split("/")[2]]
    if not order["build_hooks"]:
        sys.argv.append("--only-binary=:all:")
        sys.addaudithook(refuse_processes)
    sys.argv += ["--"] + [p["name"] + p["extras"] + p["version"] for p in order["packages"]]
    try:
        runpy.run_module("pip", run_name="__main__")
    except ImportError as error:
        sys.exit(f"the runtime has no working pip: {error}")
    except SystemExit as end:
        if end.code:
            raise


def describe(entry):
    archive = entry["download_info"].get("archive_info", {})
    return {
        "name": entry["metadata"]["name"],
        "version": entry["metadata"]["version"],
        "hash": archive.get("hash", "").replace("=", ":", 1) or None,
    }


def main():
    parcel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    run_pip(json.load(sys.stdin))
    with open("report.json", encoding="utf-8") as report:
        packages = [describe(entry) for entry in json.load(report)["install"]]

    os.chdir(TARGET)
    paths = sorted(os.path.join(top, name) for top, _, names in os.walk(".") for name in names)
    files = [
        {"path": path, "size": os.path.getsize(path), "executable": os.access(path, os.X_OK)}
        for path in paths
    ]
    with parcel:
        parcel.write(json.dumps({"packages": packages, "files": files}).encode() + b"\n")
        for path in paths:
            with open(path, "rb") as file:
                parcel.writelines(iter(lambda: file.read(1 << 20), b""))


main()
