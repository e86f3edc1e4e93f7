current-context: c
contexts: [{name: c, context: {cluster: c, user: u, namespace: n}}]
clusters:
- name: c
  cluster:
    server: https://[::1]:6443/prefix/
    certificate-authority-data: LS0tLS1CRUdJTiA=
    tls-server-name: localhost
    proxy-url: socks5://localhost
    extensions: [{name: client.authentication.k8s.io/exec, extension: {a: 1}}]
users:
- name: u
  user:
    as: a
    as-uid: "1"
    as-groups: [g]
    as-user-extra: {a/b: [c]}
    exec: {apiVersion: client.authentication.k8s.io/v1, command: bin/x, args: [a], interactiveMode: Never, env: [{name: A, value: b}]}
