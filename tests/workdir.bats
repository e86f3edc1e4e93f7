#!/usr/bin/env bats
# sbx-exec --workdir: the overlay, and what is hidden in it. changes.bats has what comes back.

load helpers

setup() {
    common_setup
    git config --global user.name 'A "B" Tester'
    git config --global user.email tester@example.com
    git config --global protocol.file.allow always
}

inside() { run --separate-stderr sbx-exec --workdir . "$@"; }

# script TEXT [OPTION]...: it must succeed, command by command.
script() {
    inside "${@:2}" -- sh -ec "$1"
    expect_status 0
}

expect_output() { [[ $output == "$1" ]] || show_captured "expected on stdout: $1"; }
refute_stderr() { [[ $stderr != *"$1"* ]] || show_captured "not expected on stderr: $1"; }

# put CONTENT PATH...
put() {
    local path
    for path in "${@:2}"; do
        [[ $path != */* ]] || mkdir -p "${path%/*}"
        printf '%s\n' "$1" >"$path"
    done
}

commit_all() { git init -q && git add -A && git commit -qm first; }
snapshot() { find "$@" -printf '%p %y %m %s %T@ %C@\n' | sort; }
files_inside() { script 'find . -name .git -prune -o ! -type d -print | cut -c3- | sort | xargs' "$@"; }

private_key() { printf -- '-----BEGIN %s KEY-----\nAAAA\n' 'OPENSSH PRIVATE'; }

@test "the program starts in the directory and can change all of it, and the host's files stay" {
    put old kept changed gone dir/deep/file
    chmod 700 . dir
    before=$(snapshot .)
    script 'pwd; printenv PWD; echo new >>changed; rm -r gone dir; mkdir dir; ln -s kept link
            chmod +x kept; ls -A . dir | xargs; cat changed'
    expect_output "$PWD"$'\n'"$PWD"$'\n.: changed dir kept link dir:\nold\nnew'
    [[ $(snapshot .) == "$before" ]]
}

@test "nothing beside the directory is shown, and no layer of the overlay" {
    put secret ../beside .env
    ln -s ../beside link
    script 'ls ..; cat link || echo no link
            chmod 700 /.sbx/layers || ls /.sbx/layers || echo no layers
            grep -c /.sbx/layers /proc/self/mounts || true'
    expect_output $'work\nno link\nno layers\n0'
}

@test "a socket or a FIFO in the directory does not lead to the host, and the program's own work" {
    cat >probe.py <<'END'
import errno, os, socket, subprocess, sys
def attempt():
    print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex("socket"), "connected"))
    try:
        os.open("fifo", os.O_WRONLY | os.O_NONBLOCK)
        print("opened")
    except OSError as error:
        print(errno.errorcode[error.errno])
if sys.argv[1] == "inside":
    attempt()
    os.unlink("socket")
server = socket.socket(socket.AF_UNIX)
server.bind("socket")
server.listen()
reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
if sys.argv[1] == "inside":
    attempt()
else:
    subprocess.run("sbx-exec --workdir . -- /usr/bin/python3 probe.py inside".split())
END
    mkfifo fifo
    run --separate-stderr /usr/bin/python3 probe.py outside
    expect_output $'ECONNREFUSED\nENXIO\nconnected\nopened'
}

@test "writes count against the workspace's limits, and the host's files do not" {
    head -c 3M /dev/zero >large
    touch file{1..60}
    script 'cat large file* | wc -c; head -c 500K /dev/zero >small' --workspace 1Mi
    expect_output 3145728
    inside --workspace 1Mi -- cp large copy
    expect_status 1
    expect_stderr 'No space left'
    expect_stderr --workspace
    inside --workspace-files 40 -- sh -c 'touch file*'
    expect_stderr --workspace-files
}

@test "a directory of the host can be renamed, with its modes, times and links" {
    put text a/file a/sub/deep/file b/other c/third full/file
    put secret a/sub/.env
    ln -s file a/link
    chmod 750 a/sub
    touch -d 2001-01-01 a/file a/sub
    cat >rename.py <<'END'
import ctypes, errno, os
os.rename("a/", os.path.abspath("b/moved"))
os.rename("b", "new", src_dir_fd=os.open(".", os.O_RDONLY))
assert ctypes.CDLL(None).renameat2(-100, b"c", -100, b"full", 2) == 0  # an exchange
for target, expected in ("c", errno.ENOTEMPTY), ("/tmp/away", errno.EXDEV):
    try:
        os.rename("new", target)
    except OSError as error:
        assert error.errno == expected, error
END
    script '/usr/bin/python3 rename.py; find . -mindepth 1 | cut -c3- | sort | xargs; cd new/moved
            cat link; stat -c "%a %y" sub | cut -c1-8; date -r file +%Y'
    expect_output "c c/file full full/third new new/moved new/moved/file new/moved/link new/moved/sub \
new/moved/sub/deep new/moved/sub/deep/file new/other rename.py"$'\ntext\n750 2001\n2001'
}

@test "many renames in a row all succeed" {
    put text a
    script '/usr/bin/python3 -c "import os
for turn in range(3001): os.rename(*(\"ba\" if turn % 2 else \"ab\"))"; ls'
    expect_output b
}

@test "a rename that does not fit fails, and leaves the directory whole" {
    put text dir/a dir/z
    head -c 2M /dev/zero >dir/large
    script '! mv dir new; ls -A . dir | xargs' --workspace 1Mi
    expect_output '.: dir dir: a large z'
    expect_stderr 'No space left'
    script 'mv dir new' --workspace 1Gi --memory 32Mi
    head -c 40M /dev/zero >dir/large
    script '! mv dir new; ls' --workspace 1Gi --memory 32Mi
    expect_output dir
}

@test "git status, mv and commit work, with the caller's name and ignore file and no other setting" {
    put text src/main.c
    commit_all
    put '*.tmp' "$HOME/.config/git/ignore"
    put $'[user]\nemail = work@example.com' "$HOME/work.inc"
    git config --global "includeIf.gitdir:$PWD/.path" work.inc
    git config --global "includeIf.gitdir:/elsewhere/.path" missing.inc
    git config --global commit.gpgsign true
    git config --global http.extraheader 'Authorization: hunter2'
    before=$(snapshot .)
    script 'touch x.tmp; git status -s; git mv src lib; git commit -qm second
            git log -1 --format="%an %ae"; git ls-files; git fsck; ! git config -l | grep hunter2'
    expect_output $'A "B" Tester work@example.com\nlib/main.c'
    [[ $(snapshot .) == "$before" ]]
}

@test "git does not read unchanged files again" {
    put text same edited
    put '* filter=count' .gitattributes
    touch -d 2001-01-01 same edited .gitattributes
    commit_all
    git config filter.count.clean 'echo %f >>/tmp/read; cat'
    script 'touch edited; git status -s; sort -u /tmp/read'
    expect_output edited
}

@test "adding a file that a large pack holds does not copy the pack" {
    head -c 17M /dev/urandom >large
    put text small
    git config --global core.compression 0
    commit_all
    git repack -qad
    script 'cp small again; git add again; git commit -qm second; df --output=used -m /tmp | tail -1'
    ((output < 8))
}

@test "a linked worktree works, and shows nothing else of the main one" {
    put text main/file
    (cd main && commit_all && git remote add origin https://user:hunter2@example.com/r &&
        git worktree add -q ../linked)
    cd linked
    before=$(snapshot ../main)
    script 'echo more >>file; git commit -qam second; git log --format=%s; ls -A ../main
            git remote get-url origin'
    expect_output $'second\nfirst\n.git\nhttps://example.com/r'
    [[ $(snapshot ../main) == "$before" ]]
}

@test "a worktree inside a bare repository works, and sees no other" {
    put text source/file
    (cd source && commit_all)
    git clone -q --bare source bare
    git -C bare worktree add -q one
    git -C bare worktree add -q two
    put text bare/notes.txt
    cd bare/one
    script 'git commit -q --allow-empty -m second; git status -s; ls -d ../one ../two ../*.txt || true'
    expect_output ../one
}

@test "a submodule works from its superproject and by itself, without its credentials" {
    put text library/file top/file
    (cd library && commit_all)
    cd top
    git init -q
    git submodule -q add ../library sub
    commit_all
    git -C sub remote set-url origin https://hunter2@example.com/library
    script 'echo more >>sub/file; git -C sub commit -qam second; git status -s; ! grep -r hunter2 .'
    expect_output ' M sub'
    cd sub
    script 'echo more >>file; git commit -qam second; git log --format=%s; ! grep -r hunter2 ..'
    expect_output $'second\nfirst'
}

@test "a .git or an alternates file cannot make another repository visible" {
    put text other/file
    (cd other && commit_all && git worktree add -q ../linked)
    git clone -q --shared other borrower
    for target in other/.git other/.git/worktrees/linked; do
        put "gitdir: $PWD/$target" stranger/.git
        run --separate-stderr sbx-exec --workdir stranger -- ls "$PWD/other"
        expect_status 2
        expect_stderr 'does not point back'
    done
    objects=$PWD/other/.git/objects
    cd borrower
    inside -- git cat-file -p HEAD:file
    expect_status 128
    expect_stderr "--read $objects"
    script 'git cat-file -p HEAD:file' --read "$objects"
    expect_output text
    refute_stderr --read
}

@test "a subdirectory of a repository is shown alone, and stderr names the whole" {
    put text top sub/file
    commit_all
    run --separate-stderr sbx-exec --workdir sub -- ls -A . ..
    expect_output $'.:\nfile\n\n..:\nsub'
    expect_stderr "--workdir $PWD shows all"
}

@test "make -j builds, and rebuilds only what has changed" {
    put 'int one(void) { return 1; }' one.c
    put 'int one(void); int main(void) { return one() - 1; }' main.c
    put $'app: main.o one.o\n\tcc -o $@ $^' Makefile
    touch -d 2001-01-01 ./*.c
    make -s
    script 'make -q; touch one.c; make -j4 | grep -o "[a-z]*\.c"; ./app'
    expect_output one.c
}

@test "a cross compiler finds its target's headers and libraries" {
    local target=aarch64-linux-gnu
    [[ $(uname -m) != aarch64 ]] || target=x86_64-linux-gnu
    command -v $target-gcc >/dev/null || unavailable $target-gcc
    put $'#include <stdio.h>\nint main(void) { return puts(""); }' main.c
    script "$target-gcc -o app main.c; ls app"
    expect_output app
}

@test "npm test runs with the directory's node_modules" {
    command -v npm >/dev/null || unavailable npm
    put '{"scripts": {"test": "check"}}' package.json
    put $'#!/usr/bin/env node\nconsole.log(require("fs").readdirSync(__dirname).join())' node_modules/check/cli.js
    private_key >node_modules/check/test.key
    chmod +x node_modules/check/cli.js
    mkdir node_modules/.bin
    ln -s ../check/cli.js node_modules/.bin/check
    inside -- npm test --silent
    expect_status 0
    expect_output cli.js,test.key
}

@test "pytest runs in a virtualenv that lies in the directory, even one named .env" {
    /usr/bin/python3 -c 'import pytest' || unavailable python3-pytest
    /usr/bin/python3 -m venv --without-pip --system-site-packages .env
    put 'ANSWER = 42' "$(echo .env/lib/*/site-packages)/installed.py"
    put $'import installed\ndef test(): open(installed.__file__, "a"); assert installed.ANSWER == 42' test_it.py
    PATH=$PWD/.env/bin:$PATH VIRTUAL_ENV=$PWD/.env inside -- python -m pytest -q
    expect_status 0
    [[ $output == *'1 passed'* ]]
}

@test "secrets are hidden at any depth, and templates, code, certificates and fixtures are not" {
    private_key | tee fixture.pem >fixture.key
    put text .env.example .docker/Dockerfile
    put 'legacy-peer-deps=true' .npmrc
    commit_all
    put secret .env a/b/c/d/e/f/.env.local node_modules/x/.env .ssh/config prod.env master.key \
        secrets/db secrets/prod/db config/live
    ln -s config/live .env.live
    put '//registry.example.com/:_authToken=abc' web/.npmrc
    private_key | tee server.pem id_work >deploy_key
    put text ca.pem id_work.pub dist/credentials.js lib/site-packages/x/test.key
    files_inside
    expect_output ".docker/Dockerfile .env.example .npmrc ca.pem dist/credentials.js fixture.key \
fixture.pem id_work.pub lib/site-packages/x/test.key"
    expect_stderr 'hidden from the program: .env, .env.live, .ssh, a/b/c/d/e/f/.env.local and 10 more; --show'
}

@test "--hide and --show take patterns, and a pattern that hides nothing is named" {
    put text .env sub/.env .aws/config .aws/credentials logs/a notes.txt todo.txt
    commit_all
    files_inside --hide logs --hide '*.txt' --show todo.txt --show ./.env --show .aws/config
    expect_output '.aws/config .env todo.txt'
    refute_stderr 'matches nothing'
    files_inside --hide "$PWD/logs" --hide nots.txt --show .aws --show .env
    expect_output '.aws/config .aws/credentials .env notes.txt sub/.env todo.txt'
    expect_stderr '--hide matches nothing for nots.txt'
    script 'git reflog | wc -l' --hide logs
    expect_output 1
    script 'test ! -e .git' --hide .git
}

@test "a hidden file that git tracks is not taken for deleted" {
    put text .env file private/a private/b private.c
    for version in 2 4; do
        rm -rf .git
        commit_all
        git update-index --index-version $version
        script 'git status -s; echo more | tee -a file >>private.c; git add -A; git commit -qam second
                git show --name-status --format=; git fsck' --hide private
        expect_output $'M\tfile\nM\tprivate.c'
        expect_stderr 'git tracks .env, private, so'
    done
}

@test "git's files lose their credentials and keep the rest" {
    put text file
    commit_all
    git remote add origin https://user:hunter2@example.com/a.git
    git remote add other ssh://git@example.com/b.git
    git config http.https://example.com/.extraheader 'AUTHORIZATION: basic hunter2'
    git config http.proxy user:hunter2@proxy.example.com:3128
    git config url.https://hunter2@example.com/.insteadOf short:
    git config credential.helper '!f() { echo password=hunter2; }; f'
    printf '[http] extraHeader = "X-Key: \\\r\n hunter2"\r\n[a]\r\n\tb = c\r\n' >>.git/config
    git update-ref -m 'pull https://x:hunter2@example.com/a' refs/heads/secrets HEAD
    put $'0\t\tbranch of https://hunter2@example.com/a' .git/FETCH_HEAD
    script '! grep -r hunter2 .; git remote get-url origin; git remote get-url other; git config a.b
            git reflog --format=%gs secrets'
    expect_output $'https://example.com/a.git\nssh://git@example.com/b.git\nc\npull https://example.com/a'
    expect_stderr 'no credentials in .git/FETCH_HEAD, .git/config'
    script 'grep -rl hunter2 .' --show .git/config
    expect_output ./.git/config
}

@test "files that make a directory look like git's do not keep its secrets from being hidden" {
    put secret notes.txt config.key modules/.env logs/.env lfs/.env objects/aa/.env
    put text HEAD commondir modules/main.tf
    put 'url = https://user:secret@example.com/a' config
    files_inside --hide notes.txt
    expect_output 'HEAD commondir config modules/main.tf'
    script 'cat config'
    expect_output 'url = https://example.com/a'
}

@test "a secret that comes after a search was cached is found, and a damaged cache does no harm" {
    put text a/b/c/file a/cert.pem spare/deep/file
    commit_all
    files_inside
    files_inside
    expect_output 'a/b/c/file a/cert.pem spare/deep/file'
    cache=$(echo "$SBX_STATE_DIR"/workdirs/*)
    [[ -s $cache ]]
    put secret a/b/c/.env
    touch -r a a/b/c
    private_key >a/cert.pem
    mv spare .ssh
    git remote add origin https://hunter2@example.com/a
    files_inside
    expect_output a/b/c/file
    truncate -s -20 "$cache"
    script '! grep -r "hunter2\|secret$\|PRIVATE" .'
}

@test "the state directory, the policy and its credentials are hidden, whatever --show says" {
    put text file token
    chmod 600 token
    put 'credentials: {api: {from_file: token, env: TOKEN, header: X-Key}}' policy.yaml
    export SBX_STATE_DIR=$PWD/state SBX_POLICY=$PWD/policy.yaml
    files_inside --show '*'
    expect_output file
    openssl genpkey -algorithm ed25519 -out 'signer [1]'
    files_inside --sign 'signer [1]'
    expect_output file
    run --separate-stderr sbx-exec --workdir state -- true
    expect_stderr "lies in sbx's own"
}

@test "a directory that the caller cannot list is hidden" {
    ((EUID != 0)) || not_applicable 'root lists any'
    put secret closed/.env
    chmod 300 closed
    inside -- sh -c 'chmod 700 closed; cat closed/.env'
    chmod 700 closed
    expect_status 1
    expect_stderr 'hidden from the program: closed'
}

@test "files of other owners and groups, and those with an ACL, can be changed" {
    needs_root 'to give a file away'
    put text mine dir/theirs dir/grouped listed/file
    chown -R 4242:4242 .
    chown 4343 dir dir/theirs
    chgrp 4343 dir/grouped
    /usr/bin/python3 - <<'END'
import os, struct
entries = [(1, 7, -1), (2, 7, 4343), (4, 5, -1), (16, 7, -1), (32, 5, -1)]
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
for path in "listed", "listed/file":
    os.setxattr(path, "system.posix_acl_access", acl)
END
    script 'echo more | tee -a mine dir/* listed/file >dir/new; cat mine dir/* listed/* | wc -l'
    expect_output 9
}

@test "a home directory and the system's are refused" {
    for directory in "$HOME" "$BATS_TEST_TMPDIR" / /etc /usr /usr/lib /var/tmp /proc; do
        run --separate-stderr sbx-exec --workdir "$directory" -- echo ran
        expect_output ''
        expect_stderr 'name the directory of one project'
    done
    mkdir "$HOME/project"
    sbx-exec --workdir "$HOME/project" -- true
}

@test "the directory may lie in /var/tmp, beneath a --read, or have a comma or a colon in its name" {
    put text 'a,b:c \d/file' beside
    run --separate-stderr sbx-exec --read . --workdir 'a,b:c \d' -- \
        sh -c 'echo more >>file && cat file ../beside && ! touch ../beside'
    expect_status 0
    expect_output $'text\nmore\ntext'
    directory=$(mktemp -d -p /var/tmp)
    run --separate-stderr sbx-exec --workdir "$directory" -- touch "$directory/new"
    rmdir "$directory"
    expect_status 0
}

@test "a mount beneath the directory, or a file system with no idmapped mounts, is refused" {
    needs_root 'to mount'
    mkdir sub
    run --separate-stderr unshare -m sh -c 'mount -t tmpfs none sub && sbx-exec --workdir sub -- echo ran &&
        sbx-exec --workdir . -- echo too'
    expect_output ran
    expect_stderr "$PWD/sub is a mount point"
    expect_stderr --dir
    run --separate-stderr unshare -m sh -c 'mount -t ramfs none sub && sbx-exec --workdir sub -- echo ran'
    expect_output ''
    expect_stderr 'needs an idmapped mount'
    expect_stderr --dir
}
