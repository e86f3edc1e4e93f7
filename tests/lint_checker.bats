#!/usr/bin/env bats
# What is judged alike in every language: paths, hosts, secrets, and which files can block.
# shellcheck disable=SC2016 # the samples are not for this shell

load lint_helpers

# judge [OPTION]... < TABLE: each row is ok, warn or block, and then a line of Python.
judge() {
    cat >table
    {
        echo 'import http.client, os, requests, socket, urllib.request; x = input()'
        sed -E 's/^[a-z]+ +//' table
    } >main.py
    capture sbx-lint "$@" main.py
    jq -r '.lint.findings[] | "\(.line - 1) \(.severity)"' <<<"$output" >found
    diff <(sed -E 's/ +/ /' table) <(awk 'FILENAME == "found" { said[$1] = said[$1] $2; next }
        { sub(/^[a-z]+ +/, ""); print (FNR in said ? said[FNR] : "ok"), $0 }' found table)
}

grant_hosts() {
    use_policy <<'EOF'
capabilities:
  "http.read:a": {hosts: [api.allowed.test, "db.allowed.test:8443"], methods: [GET]}
  "http.read:cdn": {hosts: ["*.CDN.test"]}
  "http.write:v1": {hosts: [api.allowed.test], methods: [POST], paths: ["/v1/*", /exact]}
EOF
}

# only_these_block ENTRYPOINT PATH...: of the directory's files with a finding; all others warn.
only_these_block() {
    capture sbx-lint --dir . --entrypoint "$1"
    diff <(printf '%s\n' "${@:2}") \
        <(jq -r '.lint.findings[] | select(.severity == "block").path' <<<"$output" | uniq)
}

# plant FILE...: each has a call of eval, which is a finding in all three languages.
plant() {
    for file in "$@"; do
        case $file in
        *.py | *.js) put "$file" 'eval(x)' ;;
        *) put "$file" 'eval "$x"' ;;
        esac
    done
}

@test "a write is judged by where its path ends up" {
    judge <<'EOF'
ok    open("out/a.txt", "w")
ok    open("a/../b.txt", "w")
ok    open("../workspace/b.txt", "w")
ok    open("../tmp/b.txt", "w")
ok    open("//tmp/./a", "w")
ok    open("/var/tmp/a", "w")
ok    open("/dev/shm/a", "w")
ok    open("/home/sandbox/.cache/a", "w")
ok    open("..a", "w")
ok    os.makedirs("/tmp", exist_ok=True)
block open("../a", "w")
block open("/etc/passwd", "w")
block open("/tmp/../etc/passwd", "w")
block open("out/../../../../../etc/a", "w")
block open("/tmpfiles/a", "w")
block open("/workspace2/a", "w")
block open("/home/other/a", "w")
block open("/data/sales/a", "w")
block os.rmdir("/")
EOF
}

@test "the devices that a sandbox has are writable, and others are not" {
    judge <<'EOF'
ok    open("/dev/null", "w")
ok    open("/dev/stdout", "w")
ok    open("/dev/stderr", "w")
ok    open("/dev/fd/3", "w")
ok    open("/proc/self/fd/1", "w")
block open("/dev/sda", "w")
block open("/dev/nullx", "w")
block open("/proc/sys/kernel/hostname", "w")
EOF
}

@test "the known start of a path decides if it can" {
    judge <<'EOF'
ok    open("out/" + x, "w")
ok    open("report_" + x, "w")
ok    open("/tmp/" + x, "w")
warn  open(x, "w")
warn  open("/" + x, "w")
warn  open("/tm" + x, "w")
warn  open("/dev/" + x, "w")
warn  open(".." + x, "w")
block open("/etc/" + x, "w")
block open("/tmp/../usr/" + x, "w")
EOF
}

@test "an input is read-only, and its neighbours are not" {
    put data/a.csv 1
    judge --input data <<'EOF'
ok    open("data/a.csv")
ok    open("data/b.csv", "w")
block open("data/a.csv", "w")
block os.remove("/workspace/./data/a.csv")
EOF
    expect '.lint.findings[0].message | contains("read-only input")'
}

@test "a URL is judged by the host that a client would call" {
    grant_hosts
    judge --capability http.read:a --capability http.read:cdn <<'EOF'
ok    requests.get("https://api.allowed.test")
ok    requests.get(" HTTP://API.Allowed.Test./a?b#c")
ok    requests.get("https://me:pw@api.allowed.test:443/a")
ok    requests.get("https://api.allowed.test/@other.test")
ok    requests.get("https://db.allowed.test:8443/")
ok    requests.get("https://a.b.cdn.test/")
block requests.get("https://other.test/")
block requests.get("https://api.allowed.test.other.test/")
block requests.get("https://xapi.allowed.test/")
block requests.get("https://api.allowed.test@other.test/")
block requests.get("https://api.allowed.test:443@other.test/")
block requests.get("https://other.test#@api.allowed.test/")
block requests.get("https://other.test?@api.allowed.test/")
block requests.get("https://other.test\\@api.allowed.test/")
block requests.get("https://api.allowed.test\0.other.test/")
block requests.get("https:///other.test/")
block requests.get("https://api.allowed.test:8443/")
block requests.get("https://api.allowed.test:4294967739/")
block requests.get("https://db.allowed.test/")
block requests.get("https://cdn.test/")
block requests.get("https://evilcdn.test/")
block urllib.request.urlopen("ftp://api.allowed.test/a")
EOF
}

@test "the known start of a URL decides if it settles the host" {
    grant_hosts
    judge --capability http.read:a <<'EOF'
ok    requests.get("https://api.allowed.test/" + x)
ok    requests.get("https://api.allowed.test?q=" + x)
ok    requests.get("http://localhost:" + x)
warn  requests.get(x)
warn  requests.get("https://" + x)
warn  requests.get("https://api." + x)
warn  requests.get("https://api.allowed.test" + x)
warn  requests.get("https://me:" + x)
block requests.get("https://other.test/" + x)
block requests.get("https://other.test" + x)
block requests.get("http://192.0.2.1:" + x)
EOF
}

@test "one grant must allow the host, the method and the path together" {
    grant_hosts
    judge --capability http.read:a --capability http.write:v1 <<'EOF'
ok    requests.get("https://api.allowed.test/v2/a")
ok    requests.post("https://api.allowed.test/v1/a/b")
ok    requests.post("https://api.allowed.test/v1/" + x)
ok    requests.post("https://api.allowed.test/exact?q=" + x)
warn  requests.post("https://api.allowed.test/" + x)
block requests.post("https://api.allowed.test/v2/a")
block requests.post("https://api.allowed.test/v2/" + x)
block requests.post("https://api.allowed.test/v1/../v2/a")
block requests.post("https://api.allowed.test/v1/%2E%2e/v2/a")
block requests.post("https://api.allowed.test/exactly")
block requests.post("https://db.allowed.test:8443/v1/a")
block requests.delete("https://api.allowed.test/v1/a")
EOF
    expect '.lint.findings[-1].message | contains("DELETE to api.allowed.test")'
}

@test "with nothing granted, loopback and local URLs pass, and an unknown target only warns" {
    grant_hosts
    judge <<'EOF'
ok    requests.post("http://localhost:8000/a")
ok    requests.get("http://127.0.0.1:8000/a")
ok    requests.get("http://[::1]:8000/a")
ok    urllib.request.urlopen("file:///workspace/a")
ok    urllib.request.urlopen("data:text/plain,a")
warn  requests.get(x)
block requests.get("https://api.allowed.test/")
block requests.get("http://127.0.0.1.other.test/")
block requests.get("http://localhost.other.test/")
block requests.get("http://localhost@other.test/")
block requests.get("http://[2001:db8::1]/")
EOF
}

@test "a granted host is for HTTP alone" {
    grant_hosts
    judge --capability http.read:a <<'EOF'
ok    http.client.HTTPSConnection("api.allowed.test")
ok    http.client.HTTPSConnection("db.allowed.test:8443")
ok    socket.create_connection(("::1", 80))
ok    socket.create_connection(("localhost", 5432))
warn  socket.create_connection((x, 80))
block http.client.HTTPSConnection("api.allowed.test", 22)
block http.client.HTTPSConnection("other.test")
block socket.create_connection(("api.allowed.test", 443))
EOF
}

# Made up, and put together here so that no scanner takes this file for a leak.
noise=q7Zp2Lm9Xc4Vb8Nt1Rk6Hs3Wd5Jf0GyAe7Ui
upper=Q7ZP2LM6XC4VB5NT

@test "credentials warn in every language, and no format prints them" {
    secrets=("AKIA$upper" "ghp_$noise" "sk-proj-$noise" "xoxb-$noise" "AIza${noise:1}"
        "eyJhbGci$noise.$noise.$noise" "Bearer $noise" "postgres://me:${noise:0:12}@db/a")
    for extension in py sh js; do
        printf 'a="%s"\n' "${secrets[@]}" >"a.$extension"
        printf '%s="%s"\n' DB_PASSWORD "${noise:0:10}" apiKey "$noise" >>"a.$extension"
    done
    capture sbx-lint --scan .
    expect_status 0
    expect '.verdict == "pass" and [.findings[].line] == [range(1; 11)] and
        all(.findings[]; .class == "secret" and .severity == "warn")'
    for format in json text sarif github; do
        run -0 sbx-lint --scan --format $format .
        [[ $output == *"a GitHub token"* && $output != *"${noise:1:6}"* && $output != *$upper* ]]
    done
}

@test "a secret is masked in the line of any finding, and wherever else it stands" {
    put main.py 'import os' "password = '${noise:0:12}'; eval(x)" \
        "os.system('mysql -p${noise:0:12}')" 'open("/etc/" + password, "w")' \
        'key = """-----BEGIN RSA PRIVATE KEY-----' "$noise$noise" \
        "${upper}==-----END RSA PRIVATE KEY-----\"\"\"; eval(key)"
    run -1 sbx-lint --format text main.py
    [[ $output == *"mysql -p************'"* && $output == *"a private key"* ]]
    [[ $output == *"eval(key)"* && $output != *"${noise:0:6}"* && $output != *$upper* ]]

    for i in {1..40}; do echo "eval(x); token = '$i$noise'"; done >main.py
    run -1 sbx-lint --format text main.py
    [[ $output == *main.py:40:1:* && $output != *"${noise:0:6}"* ]]
}

@test "names, placeholders and hashes are not credentials" {
    judge <<EOF
ok    password = os.environ["DB_PASSWORD"]
ok    password = "your-password-here-123"
ok    api_key = "YOUR_API_KEY_GOES_HERE"
ok    token = "a_rather_long_name_of_a_token"
ok    secret = "/run/secrets/db1Pass2word3"
ok    a = "AKIAIOSFODNN7EXAMPLE"
ok    a = "sk-learn-is-a-library-for-machine-learning"
ok    a = "task-$noise"
ok    a = f"postgres://me:{x}@db/a"
ok    a = "https://user:password@host/a"
ok    a = x.startswith("-----BEGIN PRIVATE KEY-----")
ok    sha256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
warn  password = "${noise:0:10}"
EOF
}

# bats test_tags=ordinary
@test "10 MB of near misses for secrets is answered" {
    for text in 'sk-' '://a:' 'token="' '-----BEGIN PRIVATE KEY ' "ghp_$noise "; do
        { printf '# ' && yes -- "$text" | tr -d '\n' | head -c 10000000; } >big.py
        run -0 timeout 60 sbx-lint --scan --format text big.py
    done
}

@test "findings are sorted and bounded, and a flood hides no class that blocks" {
    { yes 'open(x, "w"); eval(x)' | head -n 5000 && echo 'open("/etc/a", "w")'; } >main.py
    capture sbx-lint --waive dynamic-code main.py
    expect_status 1
    expect '.lint | .verdict == "block" and .truncated and (.findings | length == 201 and
        . == sort_by(.line, .column) and .[-1].line == 5001 and .[-1].severity == "block")'
}

@test "a place that is reached twice gives one finding" {
    put main.py 'def save(path): open(path, "w")' 'save("/etc/a"); save("/etc/a")'
    capture sbx-lint main.py
    expect '.lint.findings | length > 0 and length == (unique | length)'
}

@test "Python files block only if the entrypoint could import them" {
    plant app/{a,b,unused}.py app/pkg/{__init__,deep,sibling,json}.py tests/a.py setup.py a.js
    put app/main.py 'import a, json' 'def later(): from pkg import deep'
    echo 'import b' >>app/a.py
    echo 'from . import sibling' >>app/pkg/deep.py
    only_these_block app/main.py app/{a,b}.py app/pkg/{__init__,deep,sibling}.py
    expect '[.lint.findings[] | select(.severity == "warn").path] ==
        ["a.js", "app/pkg/json.py", "app/unused.py", "setup.py", "tests/a.py"]'
}

@test "a module that sys.path could bring in blocks, and so does an input that is imported" {
    plant src/tool/run.py data.py other.py
    put main.py 'import tool.run, data'
    capture sbx-lint main.py src/tool/run.py --input data.py --input other.py
    expect_findings '\(.path) \(.severity)' 'data.py block' 'src/tool/run.py block'
}

@test "JavaScript files block only if the entrypoint could load them" {
    plant src/{a,unused}.js lib/b/index.js node_modules/{used,unused}/lib/x.js a.js
    put node_modules/used/package.json '{"main": "lib/x.js"}'
    put src/plain.txt 'eval(x)'
    put src/data.json '{"a": "eval(x)"}'
    put src/main.js 'require("./a"); import("../lib/b"); require("used"); require("./plain.txt")' \
        'require("./data.json")'
    only_these_block src/main.js lib/b/index.js node_modules/used/lib/x.js src/a.js src/plain.txt
}

@test "shell files block if the entrypoint sources them, and all do if it is not known which" {
    plant lib/a.sh lib/rc unused.sh tool.py
    put main.sh '. ./lib/a.sh' 'source lib/rc' 'python3 tool.py'
    only_these_block main.sh lib/a.sh lib/rc
    put main.sh 'source "$1"'
    only_these_block main.sh lib/a.sh unused.sh
}

@test "when imports are too many to follow, every file can block" {
    plant unused.py
    seq -f 'import m%.0f.a.b.c.d' 100 >main.py
    run -0 sbx-lint --format text main.py unused.py
    seq -f 'import m%.0f.a.b.c.d' 200000 >main.py
    run -1 timeout 60 sbx-lint --format text main.py unused.py
    [[ $output == *"unused.py:1:1: block"* ]]
}
