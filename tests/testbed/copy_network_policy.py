"""copy_network_policy.py KUBECONFIG COUNT < MANIFEST: makes that many copies of a run's NetworkPolicy,
as if of other runs, and prints their names. kubectl would take minutes. KUBECONFIG is JSON, with a
token."""

import base64
import http.client
import json
import ssl
import sys

with open(sys.argv[1]) as file:
    config = json.load(file)
cluster = config["clusters"][0]["cluster"]
trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
server = http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=trust, timeout=60)
headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}", "Content-Type": "application/json"}

manifest = json.load(sys.stdin)
metadata = manifest["metadata"]
path = f"/apis/networking.k8s.io/v1/namespaces/{metadata['namespace']}/networkpolicies"
for number in range(int(sys.argv[2])):
    metadata["name"] = metadata["labels"]["sbx/run"] = f"{metadata['name'][:-5]}{number:05}"
    server.request("POST", path, json.dumps(manifest).encode(), headers)
    answer = server.getresponse()
    body = answer.read()
    if answer.status != http.client.CREATED:
        sys.exit(body.decode())
    print(metadata["name"])
