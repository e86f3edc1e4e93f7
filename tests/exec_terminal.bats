#!/usr/bin/env bats
# sbx-exec at a real terminal: an interactive bash in tmux.

load helpers

tmux() { command tmux -S "$BATS_TEST_TMPDIR/tmux" "$@" 3>&-; }

setup() {
    common_setup
    type -P tmux vim less >/dev/null || unavailable "tmux, vim and less"
    echo 'set -g set-clipboard on; set -g default-terminal screen-256color' >../tmux.conf
    tmux -u -f ../tmux.conf new-session -d -x 100 -y 30 "PS1='host \$?> ' bash --norc"
    ends_with 'host 0>'
}

teardown() {
    [[ -n ${BATS_TEST_COMPLETED:-} ]] || screen
    tmux kill-server
    common_teardown
}

screen() { tmux capture-pane -p; }
has_line() { screen | grep -qE -- "$1"; }
has_last_line() { screen | grep . | tail -n 1 | grep -qE -- "$1"; }
shows() { eventually has_line "$1"; }
ends_with() { eventually has_last_line "$1\$"; }
press() { tmux send-keys "$@"; }
enter() { tmux send-keys -l "$1" \; send-keys Enter; }
# Until the shell has run `clear`, an earlier command's output would be taken for this one's.
enter_afresh() { press -R && enter "clear; $1"; }

@test "the program has a pty of its own, of the caller's size, which follows the window" {
    enter 'stty -g >before; sbx-exec --env "PS1=inside> " -- bash --norc'
    ends_with 'inside>'
    enter 'echo $TERM $(stty size) $(ls /dev/pts) $(tty); echo é >/dev/tty'
    shows '^screen-256color 30 100 0 ptmx /dev/pts/0$'
    shows '^é$'
    enter 'sh -c '\''trap "stty size; exit" WINCH; echo waiting; while sleep 0.05; do :; done'\'
    shows '^waiting$'
    tmux resize-window -x 90 -y 25
    shows '^25 90$'
    enter 'exit 3'
    ends_with 'host 3>'
    enter 'stty -g | cmp - before'
    ends_with 'host 0>'
}

@test "a shell inside has job control" {
    enter 'sbx-exec --env "PS1=inside \$?> " -- bash --norc'
    ends_with 'inside 0>'
    enter 'sh -c "echo begun; exec sed s/^/got:/"'
    shows '^begun$'
    press C-z
    ends_with 'inside 148>'
    enter fg
    ends_with 'exec sed s/\^/got:/"'
    enter word # the shell prints that before it hands over the terminal
    shows '^got:word$'
    press C-c
    ends_with 'inside 130>'
}

@test "Ctrl-Z, fg and Ctrl-C act on sbx-exec as on any command, in a pipeline too" {
    for rest in '' '| cat'; do
        enter_afresh "sbx-exec -- sh -c 'echo begun; while read -r l; do echo got \$l; done' $rest"
        shows '^begun$'
        press C-z
        ends_with 'host 148>'
        enter fg
        shows '^sbx-exec'
        enter word
        shows '^got word$'
        press C-c
        ends_with 'host 130>'
    done
    enter_afresh 'for i in 1 2; do sbx-exec -- sh -c "echo round $i; exec sleep 60"; done'
    shows '^round 1$'
    press C-c
    ends_with 'host 130>'
}

@test "vim edits a file, and can be suspended" {
    enter 'sbx-exec --artifacts-dir results -- vim -u NONE -N note.txt'
    shows '^~$'
    press ihello Escape
    shows '^hello$'
    press C-z
    ends_with 'host 148>'
    enter fg
    shows '^~$'
    enter :wq
    ends_with 'host 0>'
    [[ $(cat results/*/*/note.txt) == hello ]]
}

@test "less pages a pipe inside, and keeps its keys when it is outside" {
    for command in 'seq 1000 | sbx-exec -- less' \
        'sbx-exec -- sh -c "seq 1000; while echo; do sleep 0.1; done" | less'; do
        enter_afresh "$command"
        shows '^29$'
        press Space
        shows '^58$'
        press q
        ends_with 'host 0>'
    done
}

@test "a Python prompt answers, takes Ctrl-C, and asks for a password unseen" {
    enter 'sbx-exec -- python3 -q'
    ends_with '>>>'
    enter 'print(6 * 7); import time; time.sleep(60)'
    shows '^42$'
    press C-c
    shows '^KeyboardInterrupt$'
    enter '2 + 2'
    shows '^4$'
    ends_with '>>>'
    press C-d
    ends_with 'host 0>'
    enter 'sbx-exec -- python3 -c "import getpass; print(getpass.getpass()[::-1])" | cat'
    ends_with 'Password:'
    enter unseen
    shows '^neesnu$'
    run ! has_line unseen
}

@test "a password that another command of the pipeline asks for does not reach the program" {
    # It clears the flags that sudo and ssh clear, and is slow to read, so any other reader would win.
    cat >ask.sh <<'SHELL'
[[ $1 == late ]] && read -r
modes=$(stty -F /dev/tty -g)
stty -F /dev/tty -echo -echonl
[[ $1 == late ]] || read -r
echo Password:
until read -t 0 </dev/tty; do sleep 0.2; done
head -c 7 </dev/tty >password
stty -F /dev/tty "$modes"
echo Thanks
head -n 1 >next
SHELL
    local when program
    while IFS='|' read -r when program; do
        enter_afresh "sbx-exec -- sh -c '$program' | bash ask.sh $when"
        shows 'Password:'
        enter secret
        shows Thanks
        enter public
        ends_with 'host 0>'
        [[ $(<password) == secret* && $(<next) == public* ]]
    done <<'TABLE'
late|echo; head -n 1
early|sleep 0.3; stty -F /dev/tty -echo; echo; head -n 1 /dev/tty
late|stty -F /dev/tty -echo; sleep 0.3; echo; head -n 1 /dev/tty
TABLE
}

@test "in the background it runs to its end, and leaves the keyboard alone" {
    enter 'sbx-exec -- sh -c "echo begun; sleep 0.5; echo ended" & read -r line; wait; echo "got $line"'
    shows '^begun$'
    enter word
    shows '^ended$'
    shows '^got word$'
}

@test "Ctrl-] three times ends a program that takes every other key" {
    enter 'sbx-exec -- sh -c "stty raw; trap \"\" INT; echo begun; sleep 60"'
    shows '^begun$'
    press C-c C-] C-] C-]
    ends_with 'host 130>'
}

@test "the program cannot type into the caller's terminal, or set its clipboard" {
    cat >typist.py <<'PYTHON'
import fcntl, os, signal, termios, tty
tty.setraw(0)
try:
    fcntl.ioctl(0, termios.TIOCSTI, b"x")
except OSError:
    pass
os.write(1, b"\033]52;c;cGFzdGVk\a\033[?1004h\033[?1003h\033[5n" + b"\033[31mred\033[m\r\n" * 2000 + b"\033[c")
PYTHON
    enter 'sbx-exec -- python3 typist.py; echo over; read -r line; echo "got [$line]"'
    shows '^over$'
    enter word
    shows '^got \[word\]$'
    [[ -z $(tmux list-buffers) && $(tmux display -p '#{mouse_any_flag}') == 0 ]]
    tmux capture-pane -pe | grep -q $'\033\\[31mred'

    # Without sbx-exec, all of that works.
    enter 'clear; python3 typist.py; read -rsd c line; stty sane; echo "got ${line@Q}"'
    shows 'got .*\[\?1;2'
    [[ $(tmux show-buffer) == pasted && $(tmux display -p '#{mouse_any_flag}') == 1 ]]
}

@test "a program that stops itself does not hand the keyboard to the caller's shell" {
    enter 'sbx-exec -- sh -c "kill -TSTP 0; echo went on"'
    shows '^went on$'
    ends_with 'host 0>'
}

@test "the limits hold while the terminal takes no output, and none of it is lost" {
    cat >stalled.py <<'PYTHON'
import json, os, subprocess, sys, time
near, far = os.openpty()
runner = subprocess.Popen(sys.argv[1:], stdin=far, stdout=far, stderr=subprocess.DEVNULL)
os.close(far)
first = os.read(near, 1)
children = lambda: open(f"/proc/{runner.pid}/task/{runner.pid}/children").read()
deadline = time.monotonic() + 20
while runner.poll() is None and children() and time.monotonic() < deadline:
    time.sleep(0.05)
assert time.monotonic() < deadline
with open("shown", "wb") as shown:
    try:
        while first:
            shown.write(first)
            first = os.read(near, 65536)
    except OSError:
        pass
sys.exit(runner.wait())
PYTHON
    run python3 stalled.py sbx-exec --cpu-time 300ms --timeout 30s -- sh -c \
        'seq 100000 >/tmp/lines; cat /tmp/lines & while :; do :; done'
    [[ $status == 124 ]]
    tr -d '\r' <shown | head -n -1 | awk '$0 != NR { exit 1 } END { if (NR < 1000) exit 1 }'
}

@test "the program cannot hide what is printed after it" {
    printf '\033[?1049h\033[1;2r\033[?7l\033[?25l\033(0\033[8m' >hide
    local state='#{alternate_on} #{scroll_region_lower} #{wrap_flag} #{cursor_flag}' rest
    state_is() { [[ $(tmux display -p "$state") == "$1" ]]; }
    for rest in '' '| cat'; do
        enter_afresh "sbx-exec -- sh -c 'cat >&2' <hide $rest; echo after"
        shows '^after$'
        ends_with 'host 0>'
        state_is '0 29 1 1'
        tmux capture-pane -pe | grep -qx after
    done

    enter 'clear; cat hide; echo after'
    shows after
    eventually state_is '1 1 0 0'
}
