"""sandbox_controller.py KUBECONFIG: a stand-in for the controller of Agent Sandbox, in the context's
namespace. KUBECONFIG is JSON, with a token. Like the real one, it
- makes a pod of the Sandbox's name, with marks of its own, and makes it again when it is missing;
- keeps the template's labels and annotations on the pod;
- quotes the API server's refusal in the condition Ready;
- deletes the pod and the Sandbox at shutdownTime.
The real one tries a refused pod again after ever longer pauses; this one only when the Sandbox
changes. It prints the name of each pod that it makes."""

import base64
import datetime
import http.client
import json
import queue
import ssl
import sys
import threading
import time

with open(sys.argv[1]) as file:
    config = json.load(file)
cluster = config["clusters"][0]["cluster"]
namespace = config["contexts"][0]["context"]["namespace"]
trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
VERSION = "agents.x-k8s.io/v1beta1"
SANDBOXES = f"/apis/{VERSION}/namespaces/{namespace}/sandboxes"
PODS = f"/api/v1/namespaces/{namespace}/pods"
changed = queue.Queue()
shutdown_times = {}


def connect():
    return http.client.HTTPSConnection(cluster["server"].removeprefix("https://"), context=trust)


def send(server, method, path, body=None):
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {config['users'][0]['user']['token']}", "Content-Type": kind}
    server.request(method, path, body and json.dumps(body).encode(), headers)
    return server.getresponse()


def call(method, path, body=None):
    server = connect()
    answer = send(server, method, path, body)
    document = json.load(answer)
    server.close()
    return answer.status < 300, document


def watch(path, types):
    while True:
        answer = send(connect(), "GET", f"{path}?watch=true")
        for line in answer if answer.status == 200 else []:
            event = json.loads(line)
            if event["type"] in types:
                changed.put(event["object"]["metadata"]["name"])
        time.sleep(0.2)


def make_pod(sandbox):
    name, uid = sandbox["metadata"]["name"], sandbox["metadata"]["uid"]
    template = sandbox["spec"]["podTemplate"]
    labels, annotations = template["metadata"]["labels"], template["metadata"]["annotations"]
    metadata = {
        "name": name,
        "labels": labels | {"agents.x-k8s.io/sandbox-uid": uid},
        "annotations": annotations | {"agents.x-k8s.io/propagated-labels": ",".join(sorted(labels))},
        "ownerReferences": [{"apiVersion": VERSION, "kind": "Sandbox", "name": name, "uid": uid,
                             "controller": True, "blockOwnerDeletion": True}],
    }
    is_made, answer = call("POST", PODS, {"metadata": metadata, "spec": template["spec"]})
    if not is_made:
        return "ReconcilerError", f"Error seen: {answer['message']}"
    print(name, flush=True)
    return "DependenciesNotReady", "The pod exists"


def reconcile(name):
    shutdown_times.pop(name, None)
    is_there, sandbox = call("GET", f"{SANDBOXES}/{name}")
    if not is_there or "deletionTimestamp" in sandbox["metadata"]:
        return
    spec = sandbox["spec"]
    shutdown_time = datetime.datetime.fromisoformat(spec["shutdownTime"]).timestamp()
    if shutdown_time <= time.time():
        call("DELETE", f"{PODS}/{name}")
        if spec["shutdownPolicy"] == "Delete":
            call("DELETE", f"{SANDBOXES}/{name}")
        return
    shutdown_times[name] = shutdown_time
    if call("PATCH", f"{PODS}/{name}", {"metadata": spec["podTemplate"]["metadata"]})[1].get("code") == 404:
        reason, message = make_pod(sandbox)
        ready = {"type": "Ready", "status": "False", "reason": reason, "message": message}
        call("PATCH", f"{SANDBOXES}/{name}/status", {"status": {"conditions": [ready]}})


threading.Thread(target=watch, args=[SANDBOXES, ["ADDED", "MODIFIED"]], daemon=True).start()
threading.Thread(target=watch, args=[PODS, ["DELETED"]], daemon=True).start()
while True:
    try:
        reconcile(changed.get(timeout=0.5))
    except queue.Empty:
        for name in [name for name, due in shutdown_times.items() if due <= time.time()]:
            reconcile(name)
