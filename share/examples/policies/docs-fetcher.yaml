# Pages of documentation, and no downloads. The deny rule catches downloads by file name, and the
# size limit catches large ones under other names. A request that carries a secret is blocked.
version: docs-fetcher-1
capabilities:
  "http.read:docs":
    hosts: [docs.example, "*.docs.example"]
    methods: [GET, HEAD]
    max_request_bytes: 1
    max_response_bytes: 2Mi
    max_requests: 200
    max_total_bytes: 32Mi
    timeout: 15s
egress:
  deny:
    no-downloads:
      paths: ["*/download/*", "*/downloads/*", "*/_downloads/*", "*.zip", "*.tar", "*.gz", "*.tgz",
              "*.bz2", "*.xz", "*.zst", "*.7z", "*.whl", "*.jar", "*.deb", "*.rpm", "*.exe",
              "*.msi", "*.dmg", "*.iso", "*.so", "*.sh"]
data_loss:
  requests: block
