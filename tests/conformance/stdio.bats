#!/usr/bin/env bats
# The standard streams behave as they do for a bare program, and a kill loses nothing.

load helpers

FLOOD='import ctypes, os, subprocess, sys, time
for i in range(30000): print(i)'

# expect_flood TEXT: stdout is the flood's and then that, which jq reads as a string.
expect_flood() { expect ".stdout == ([range(30000) | \"\\(.)\\n\"] | join(\"\")) + \"$1\""; }

@test "stdin is a file: it has a size, can be mapped and read again, and cannot be written" {
    seq 100000 >input
    execute_python --stdin input <<'EOF'
import mmap, os
size = os.fstat(0).st_size
print(size, len(os.read(0, size)), mmap.mmap(0, 0, prot=mmap.PROT_READ)[-7:])
print(os.lseek(0, 0, os.SEEK_SET), input(), len(open("/dev/stdin").read()))
try:
    os.write(0, b"x")
except OSError as error:
    print(error.strerror)
EOF
    expect_lines "588895 588895 b'100000\\n'" "0 1 588895" "Bad file descriptor"
}

@test "stdin takes nothing of the workspace or of the memory" {
    head -c 40M /dev/zero >input
    execute_shell --stdin input --memory 32Mi --workspace 1Mi <<<'head -c 1000K >.copy && cat | wc -c'
    expect_lines $((40 * 1048576 - 1024000))
}

@test "with --raw, stdin is a file if the runner's is, and a pipe otherwise" {
    echo first >first
    echo second >second
    seal --stdin first -- sh -c 'stat -L -c %F /dev/stdin; cat'
    capture "$SBX_RUNNER" --raw "$contract" <second
    expect_output $'regular file\nfirst\nsecond'
    seal --stdin first -- sh -c 'stat -L -c %F /dev/stdin; cat'
    capture "$SBX_RUNNER" --raw "$contract" < <(cat second)
    expect_output $'fifo\nfirst\nsecond'
}

@test "with --raw, two streams that go to one place keep the program's order" {
    # shellcheck disable=SC2016 # the program's own
    seal_shell <<<'for i in $(seq 200); do echo out $i; echo err $i >&2; done'
    "$SBX_RUNNER" --raw --result result.json <"$contract" >both 2>&1
    bash main.sh 2>&1 | cmp - both
    read_results result.json
    expect '.merged_output and .stderr == "" and (.stdout | startswith("out 1\nerr 1\n"))'

    seal main.sh
    "$SBX_RUNNER" --raw --result result.json <"$contract" >/dev/null 2>&1
    read_results result.json
    expect '(has("merged_output") | not) and (.stderr | startswith("err 1\nerr 2\n"))'
}

@test "--raw --format text is live and whole, and spells out control characters" {
    seal_shell <<<'printf "\e[2Ka\r\n\xc3"; read -r; printf "\xa9\n"; seq 300000; printf "\xc3"'
    mkfifo input
    exec 7<>input
    start_runner --raw --format text <input
    eventually has_text stdout 2Ka
    echo >&7
    finish
    expect_status 0
    { printf '%s\n' '\x1b[2Ka\x0d' é && seq 300000 && printf %s '\xc3'; } | cmp - stdout
}

@test "Node's output is whole although it exits at once" {
    execute_javascript --max-output 8Mi <<'EOF'
console.log("x".repeat(3000000));
console.error("y".repeat(900000));
process.exit(0);
EOF
    expect '.status == "succeeded" and (.stdout | length) == 3000001 and (.stderr | length) == 900001'
}

@test "a flood of prints takes few system calls, and arrives whole" {
    not_under_gvisor "Python's output is never buffered"
    execute_python <<<"$FLOOD
print(int(open('/proc/self/io').read().split('syscw:')[1].split()[0]) < 30000)"
    expect_flood 'True\n'
}

@test "the end of a flood survives a kill, a crash, an OOM and a loop that holds the interpreter" {
    not_under_gvisor "Python's output is never buffered"
    for end in 'os.kill(os.getpid(), 9)' 'ctypes.string_at(0)' 'os._exit(3)' \
        'held = b"x" * (256 << 20); time.sleep(20)'; do
        execute_python --memory 64Mi <<<"$FLOOD"$'\nprint("end", end="")\n'"$end"
        expect_status 1
        expect_flood end
    done
    execute_python --start-timeout 2m --timeout 3s <<<"$FLOOD"$'\nsum(range(2 * 10 ** 9))'
    expect_killed wall_clock
    expect_flood ""
}

@test "a flood keeps its order with children, bytes and stderr, and is not printed twice" {
    cat >main.py <<'EOF'
import os, subprocess, sys
def fork():
    if os.fork() == 0:
        print("child")
        sys.exit()
    os.wait()
for between in (lambda: os.system("echo system"), lambda: subprocess.run(["echo", "run"]), fork,
                lambda: sys.stdout.buffer.write(b"bytes\n"), lambda: print("e", file=sys.stderr),
                lambda: print("é" * 5000), lambda: sys.stdout.reconfigure(newline="\r\n"),
                lambda: sys.stdout.reconfigure(newline="\n", encoding="latin-1")):
    for i in range(2000):
        print(i, "é")
    between()
for i in range(2000):
    print(i, "é")
EOF
    seal main.py
    "$SBX_RUNNER" --raw <"$contract" >both 2>&1
    PYTHONUTF8=1 python3 -u main.py 2>&1 | cmp - both
}

@test "the end of a flood is shown while the program goes on" {
    not_under_gvisor "Python's output is never buffered"
    printf '%s\n' "$FLOOD" 'time.sleep(60)' >main.py
    seal main.py
    start_runner --raw
    eventually has_text stdout 29999
    kill "$pid"
    finish
}

@test "a traceback from print shows only the program, before a flood and in one" {
    for code in '' "$FLOOD"; do
        execute_python <<<"$code"$'\nprint("\\ud800")'
        expect '.stderr | contains("UnicodeEncodeError") and ([scan("File ")] | length) == 1'
    done
}

@test "what a program puts in the buffer's place is no more than its output" {
    leave() {
        execute_python <<<"import os
path = os.path.expanduser('~/.sbx-stdout-%d' % os.fstat(1).st_ino)
$1"
    }
    for make in 'os.mkfifo(path)' 'os.symlink("/etc/passwd", path)' 'os.mkdir(path)' \
        'open(path, "wb").write(b"\xff" * 4096)'; do
        leave "$make"
        expect '.status == "succeeded" and .stdout == ""'
    done
    leave 'open(path, "wb").write(b"\1\0\0\0" + b"!" * 4092)'
    expect '.stdout == "!"'
}

@test "a program's own sitecustomize still runs, and its search path has nothing of ours" {
    may_start_cold "Python reads PYTHONPATH as it starts"
    mkdir src
    echo 'print("own")' >src/sitecustomize.py
    echo 'import sys; print([p for p in sys.path if "sbx" in p], sys.modules["sitecustomize"].__file__)' >main.py
    execute --env PYTHONPATH=src main.py src/sitecustomize.py
    expect_lines own "[] /workspace/src/sitecustomize.py"
}
