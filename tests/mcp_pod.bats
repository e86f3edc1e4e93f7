#!/usr/bin/env bats
# sbx-mcp --pod.

load conformance/helpers
load cluster
load pod
load pod_hooks
load mcp

teardown() { mcp_teardown; }

@test "the tools work in one pod, are described by its image, and leave nothing in the cluster" {
    config=$KUBECONFIG
    KUBECONFIG=/nonexistent start_server --pod --kubeconfig "$config" --namespace "$NAMESPACE" --no-preload
    {
        call 1 write_file '{path: "n", content: "6"}'
        code 2 'import os; n = int(open("n").read()); os.uname().nodename != "'"$HOSTNAME"'"'
        code 3 'import time; time.sleep(25)'
    } >&7
    await 2
    eventually has_started_steps 4
    [[ $(own_objects | grep -c ^pod/) == 1 ]]
    {
        cancel 3
        code 4 'print(n * 7, file=open("out/answer", "w"), flush=True)'
        code 5 'cat out/answer' shell
        call 6 read_file '{path: "n"}'
        request 7 tools/list
    } >&7
    await 6
    await 7
    answer 2 'text == "True"'
    answer 4 'text == "[file] out/answer (text/plain, 3 bytes)"'
    answer 5 'text == "42\n"'
    answer 6 'text == "6"'
    answer 7 '.result.tools[0] | .inputSchema.properties.language.enum == ["python", "shell"] and
        (.description | test("Python is 3") and (test("pandas") | not))'
    [[ $(audit_count '.event == "end"') == 7 ]]
    stop_server
    has_no_session
    has_no_objects() { [[ -z $(own_objects) ]]; }
    eventually has_no_objects
}
