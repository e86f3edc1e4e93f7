#!/usr/bin/env bats
# Interpreters and data on the host: the sandbox sees them, and nothing that lies beside them.

load helpers

# Tells where the interpreter and its package came from, and which of its arguments can be seen.
PROBE='
import os, sys, planted
print(sys.prefix, planted.WHERE)
print([path for path in sys.argv[1:] if os.path.lexists(path)])
print(os.access(planted.__file__, os.W_OK))'

python_name() { basename "$(realpath /usr/bin/python3)"; }

# make_python PREFIX: an installation of its own, as uv, conda and pyenv make.
make_python() {
    local name
    name=$(python_name)
    mkdir -p "$1/bin" "$1/lib/$name"
    cp /usr/bin/python3 "$1/bin/$name"
    ln -s "$name" "$1/bin/python3"
    ln -s python3 "$1/bin/python"
    ln -s "/usr/lib/$name"/* "$1/lib/$name"
    echo "WHERE = 'base'" >"$1/lib/$name/planted.py"
}

# make_venv PYTHON FOLDER [OPTION]...
make_venv() {
    "$1" -m venv --without-pip "${@:3}" "$2"
    echo "WHERE = 'venv'" >"$2/lib/$(python_name)/site-packages/in_venv.py"
    [[ $1 != /usr/bin/python3 ]] ||
        mv "$2/lib/$(python_name)"/site-packages/{in_venv,planted}.py
}

# plant FILE...: secrets, which expect_python looks for.
plant() {
    local file
    for file in "$@" "$HOME/.ssh/id_ed25519"; do
        mkdir -p "$(dirname "$file")"
        echo secret >"$file"
        secrets+=("$file")
    done
}

# expect_python PREFIX WHERE
expect_python() {
    execute_python -- /usr/bin/env "${secrets[@]}" <<<"$PROBE"
    expect_lines "$1 $2" "['/usr/bin/env']" False
}

use_python() {
    use_policy <<<"runtimes: {python: {command: ['$1']}}"
}

@test "the active virtualenv is used, and the .env beside it is unseen" {
    local_only
    for kind in symlinks copies; do
        export VIRTUAL_ENV="$HOME/my $kind/.venv"
        make_venv /usr/bin/python3 "$VIRTUAL_ENV" "--$kind"
        plant "$HOME/my $kind/.env" "$VIRTUAL_ENV/.env"
        expect_python "$VIRTUAL_ENV" venv
        expect '.runtime == env.VIRTUAL_ENV + "/bin/python3"'
    done
}

@test "a virtualenv beneath /var/tmp is used, though that is a link inside" {
    local_only
    local top
    top=$(mktemp -d -p /var/tmp)
    export VIRTUAL_ENV=$top/venv
    make_venv /usr/bin/python3 "$VIRTUAL_ENV"
    plant "$top/.env"
    execute_python -- /usr/bin/env "${secrets[@]}" <<<"$PROBE"
    rm -r "$top"
    expect_lines "$VIRTUAL_ENV venv" "['/usr/bin/env']" False
}

@test "--check passes with an interpreter in root's home" {
    local_only
    needs_root "to mount another /root"
    unshare --mount true || unavailable "a mount namespace"
    # shellcheck disable=SC2016 # the inner shell's
    capture unshare --mount sh -c 'mount -t tmpfs none /root &&
        /usr/bin/python3 -m venv --without-pip /root/venv && PATH=/root/venv/bin:$PATH sbx-run --check'
    expect '.ok and any(.checks[]; .detail == "/root/venv/bin/python3")'
}

@test "the policy's virtualenv wins over the active one" {
    local_only
    make_venv /usr/bin/python3 "$HOME/active"
    export VIRTUAL_ENV=$HOME/active
    for kind in symlinks copies; do
        make_venv /usr/bin/python3 "$HOME/$kind/venv" "--$kind"
        plant "$HOME/$kind/.env" "$HOME/active/bin/secret"
        use_python "$HOME/$kind/venv/bin/python"
        expect_python "$HOME/$kind/venv" venv
    done
}

@test "a policy can name a virtualenv by a relative path through .." {
    local_only
    make_venv /usr/bin/python3 "$HOME/app/venv"
    plant "$HOME/app/.env" "$HOME/app/config/key"
    export SBX_POLICY=$HOME/app/config/policy.yaml
    echo "runtimes: {python: {command: [../venv/bin/python]}}" >"$SBX_POLICY"
    expect_python "$HOME/app/venv" venv
}

@test "scripts and commands find the active virtualenv's programs" {
    local_only
    export VIRTUAL_ENV=$HOME/venv
    make_venv /usr/bin/python3 "$VIRTUAL_ENV"
    printf '#!%s\nimport planted\nprint(planted.WHERE)\n' "$VIRTUAL_ENV/bin/python" >"$HOME/tool"
    install "$HOME/tool" "$VIRTUAL_ENV/bin"
    execute -- tool
    expect_lines venv
    execute_shell -- "$HOME/tool" <<'EOF'
tool && test ! -e "$1"
EOF
    expect_lines venv
}

@test "a virtualenv of uv's reaches its interpreter through several links" {
    local_only
    local store=$HOME/.local/share/uv/python
    make_python "$store/cpython-3.x.1"
    ln -s "$store/cpython-3.x.1" "$store/cpython-3.x"
    mkdir "$HOME/.local/bin"
    ln -s "$store/cpython-3.x/bin/python3" "$HOME/.local/bin/python3"
    plant "$HOME"/.local/{bin/script,lib/secret,share/uv/credentials} "$HOME/app/.env"

    export VIRTUAL_ENV=$HOME/app/.venv
    make_venv "$store/cpython-3.x/bin/python3" "$VIRTUAL_ENV"
    ln -sf "$HOME/.local/bin/python3" "$VIRTUAL_ENV/bin/python3"
    expect_python "$VIRTUAL_ENV" base
}

@test "a copied virtualenv finds the pyenv version that it was made from" {
    local_only
    make_python "$HOME/.pyenv/versions/3.x.1"
    plant "$HOME"/.pyenv/{version,versions/other/bin/python}
    export VIRTUAL_ENV=$HOME/venv
    make_venv "$HOME/.pyenv/versions/3.x.1/bin/python" "$VIRTUAL_ENV" --copies
    expect_python "$VIRTUAL_ENV" base
}

@test "a link in ~/bin leads to a pyenv version, and shows nothing else of ~/bin" {
    local_only
    make_python "$HOME/.pyenv/versions/3.x.1"
    ln -s 3.x.1 "$HOME/.pyenv/versions/3.x"
    plant "$HOME"/{bin/script,lib/secret,.pyenv/version}
    ln -s ../.pyenv/versions/3.x/bin/python "$HOME/bin/python"
    use_python "$HOME/bin/python"
    expect_python "$HOME/.pyenv/versions/3.x" base
}

@test "a link may lead through a directory that is not shown" {
    local_only
    make_python "$HOME/opt/python"
    plant "$HOME"/{links/secret,opt/detour/secret}
    ln -s ../opt/detour/../python/bin/python "$HOME/links/python"
    use_python "$HOME/links/python"
    expect_python "$HOME/opt/python" base
}

@test "the active conda environment is used, behind a linked HOME, and the others are unseen" {
    local_only
    local conda=$BATS_TEST_TMPDIR/disk/conda
    make_python "$conda/envs/work"
    ln -s "$conda" "$HOME/conda"
    export CONDA_PREFIX=$HOME/conda/envs/work
    plant "$HOME"/conda/{.condarc,bin/conda,envs/other/bin/python} \
        "$CONDA_PREFIX"/{conda-meta/state,etc/conda/activate.d/keys.sh}
    expect_python "$CONDA_PREFIX" base
}

@test "a conda environment's libraries find their fonts and settings" {
    local_only
    export CONDA_PREFIX=$HOME/conda
    make_python "$CONDA_PREFIX"
    plant "$CONDA_PREFIX"/{conda-meta/state,etc/conda/keys.sh,etc/fonts/fonts.conf,fonts/a.ttf}
    execute -- find "$CONDA_PREFIX"/{etc,fonts} -type f
    expect_lines "$CONDA_PREFIX"/{etc/fonts/fonts.conf,fonts/a.ttf}
}

@test "nvm's Node is used, with its global packages" {
    local_only
    local version=$HOME/.nvm/versions/node/v1
    mkdir -p "$version"/{bin,lib/node_modules}
    cp "$(command -v node)" "$version/bin"
    echo 'module.exports = "global"' >"$version/lib/node_modules/planted.js"
    ln -s versions/node/v1 "$HOME/.nvm/current"
    plant "$HOME/.npmrc" "$HOME/.nvm/nvm.sh" "$version/etc/npmrc"
    export NVM_BIN=$HOME/.nvm/current/bin
    execute_javascript -- /usr/bin/env "${secrets[@]}" <<'EOF'
console.log(process.execPath, require(process.execPath + "/../../lib/node_modules/planted"));
console.log(...process.argv.slice(2).filter(require("fs").existsSync));
EOF
    expect_lines "$version/bin/node global" /usr/bin/env
}

@test "a virtualenv that is only on PATH is used, by scripts and commands too" {
    local_only
    make_venv /usr/bin/python3 "$HOME/app/.venv"
    plant "$HOME/app/.env"
    PATH=$HOME/app/.venv/bin:$PATH
    expect_python "$HOME/app/.venv" venv
    execute -- python3 -c 'import planted; print(planted.WHERE)'
    expect_lines venv
    execute_shell <<<'command -v python3'
    expect_lines "$HOME/app/.venv/bin/python3"
    expect 'has("warnings") | not'
}

# make_pyenv VERSION...: the first is the global one.
make_pyenv() {
    local version
    for version in "$@"; do make_python "$HOME/.pyenv/versions/$version"; done
    echo "$1" >"$HOME/.pyenv/version"
    install -D <(printf '#!/bin/sh\nexit 1\n') "$HOME/.pyenv/shims/python"
    cp "$HOME"/.pyenv/shims/python{,3}
    PATH=$HOME/.pyenv/shims:$PATH
    unset PYENV_VERSION
}

@test "pyenv's shim stands for the version that pyenv selects" {
    local_only
    local versions=$HOME/.pyenv/versions
    make_pyenv 3.8.1 3.9.2 3.9.10 3.9.11t
    plant "$HOME/.pyenv/plugins/secret"
    expect_python "$versions/3.8.1" base
    printf '\xef\xbb\xbf# pinned\r\n3.9.2\r\n' >../.python-version
    expect_python "$versions/3.9.2" base
    PYENV_VERSION=3.9 expect_python "$versions/3.9.10" base
    PYENV_VERSION=system execute -c 'print(1)'
    expect '(.runtime | startswith("/usr/")) and (has("warnings") | not)'
}

@test "a version file cannot lead out of pyenv's versions" {
    local_only
    make_pyenv 3.8.1
    make_python "$HOME/elsewhere"
    echo ../../elsewhere >.python-version
    execute -c 'print(1)'
    expect '.runtime | startswith("/usr/")'
}

@test "where the python3 on PATH cannot be used, the result says which ran, and why" {
    local_only
    make_pyenv 3.8.1
    PYENV_VERSION=3.7 execute -c 'print(1)'
    expect_lines 1
    expect '.runtime as $ran | .warnings[0] | contains($ran) and contains("3.7, which is not")'
    install -D "$HOME/.pyenv/shims/python3" "$HOME/wrappers/python3"
    PATH=$HOME/wrappers:$PATH execute -c 'print(1)'
    expect '.runtime == env.HOME + "/.pyenv/versions/3.8.1/bin/python3"
        and (.warnings[0] | contains(env.HOME + "/wrappers/python3"))'
}

@test "a link on PATH shows the installation that it leads to, and not the project that it is in" {
    local_only
    make_python "$HOME/opt/python"
    plant "$HOME"/project/{bin/deploy,lib/keys}
    ln -s "$HOME/opt/python/bin/python3" "$HOME/project/bin"
    PATH=$HOME/project/bin:$PATH expect_python "$HOME/opt/python" base
}

@test "a part of a virtualenv that is a link shows only what the policy names" {
    local_only
    make_venv /usr/bin/python3 "$HOME/venv"
    plant "$HOME/.aws/credentials" "$HOME/venv/.env"
    PATH=$HOME/venv/bin:$PATH
    for target in "$HOME/venv" "$HOME/.aws"; do
        ln -sfn "$target" "$HOME/venv/lib64"
        execute -- cat "${secrets[@]}"
        expect '.reason == "runtime_missing" and (.message | contains("venv/lib64 leads out"))'
    done
    use_policy <<<"runtimes: {command: {paths: [$HOME/.aws]}}"
    execute -- cat "$HOME/venv/lib64/credentials"
    expect_lines secret
}

@test "a virtualenv cannot pass off another project as its Python" {
    local_only
    make_venv /usr/bin/python3 "$HOME/venv"
    plant "$HOME"/other/{bin/deploy,lib/keys}
    chmod +x "$HOME/other/bin/deploy"
    echo "home = $HOME/other/bin" >"$HOME/venv/pyvenv.cfg"
    ln -sf "$HOME/other/bin/deploy" "$HOME/venv/bin/python"
    ln -sf python "$HOME/venv/bin/python3"
    for VIRTUAL_ENV in '' "$HOME/venv"; do
        export VIRTUAL_ENV
        PATH=$HOME/venv/bin:$PATH execute -- test ! -e "$HOME/other"
        expect '.status == "succeeded" and (.warnings[0] | contains("venv/bin/python3"))'
    done
}

@test "a version file that is a link to a secret does not bring it into the result" {
    local_only
    make_pyenv 3.8.1
    echo "$mark" >"$HOME/token"
    ln -s "$HOME/token" .python-version
    execute -c 'print(1)'
    expect '.warnings[0] | contains("which is not installed")'
    [[ $output != *"$mark"* ]]
}

# expect_passed_over DIRECTORY
expect_passed_over() {
    PATH=$1:$PATH execute -c 'print(1)'
    expect_lines 1
    expect ".warnings[0] | contains(\"$1/python\")"
}

@test "a link to a version manager, and a Python in ~/.local, are passed over" {
    local_only
    mkdir "$HOME/links"
    ln -s /usr/bin/env "$HOME/links/python3"
    expect_passed_over "$HOME/links"
    make_python "$HOME/.local"
    expect_passed_over "$HOME/.local/bin"
}

@test "a Python on root's PATH that only root can use is passed over" {
    local_only
    needs_root "whose program runs as another user"
    (umask 077 && make_venv /usr/bin/python3 "$HOME/venv")
    expect_passed_over "$HOME/venv/bin"
}

@test "a runtime's paths are shown read-only, and their neighbours are not" {
    local_only
    plant "$HOME/.env"
    mkdir "$HOME/packages"
    echo "WHERE = 'paths'" >"$HOME/packages/planted.py"
    chmod a+w "$HOME/packages/planted.py"
    use_policy <<EOF
runtimes:
  python: {command: [/usr/bin/python3], paths: [$HOME/packages], env: {PYTHONPATH: $HOME/packages}}
EOF
    expect_python /usr paths
}

@test "a missing interpreter is an error that names it" {
    local_only
    ln -s nowhere "$HOME/python"
    use_python "$HOME/python"
    execute -c 'print(1)'
    expect_status 4
    expect '.status == "error" and .reason == "runtime_missing"
        and (.message | contains(env.HOME + "/python"))'
}

use_data() {
    mkdir -m 777 "$HOME/sales"
    use_policy <<<"capabilities: {'data.read:sales': {mount: $HOME/sales}}"
}

@test "a data mount is read-only, and there only when it is asked for" {
    local_only
    use_data
    plant "$HOME/.env"
    echo 42 >"$HOME/sales/total"
    chmod a+w "$HOME/sales/total"
    ln -s "$HOME/.env" "$HOME/sales/link"
    cat >probe <<'EOF'
attempt("read", open, "/data/sales/total")
attempt("write", open, "/data/sales/total", "a")
attempt("create", open, "/data/sales/new", "w")
attempt("link", open, "/data/sales/link")
EOF
    execute_attempts --capability data.read:sales <probe
    expect_lines "read ok" "write EROFS" "create EROFS" "link ENOENT"
    execute_attempts <probe
    expect_lines {read,write,create,link}" ENOENT"
}

# needs_landlock ABI
needs_landlock() {
    local abi
    abi=$(/usr/bin/python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, None, 0, 1))')
    ((abi >= $1)) || unavailable "version $1 of Landlock"
}

@test "a FIFO in a data mount cannot be written to" {
    local_only
    needs_landlock 2
    use_data
    mkfifo -m 666 "$HOME/sales/fifo"
    execute_attempts --capability data.read:sales <<'EOF'
import os
os.mkfifo("fifo")
attempt("own", os.open, "fifo", os.O_RDWR)
attempt("host's", os.open, "/data/sales/fifo", os.O_RDWR)
EOF
    expect_lines "own ok" "host's EACCES"
}

@test "a socket in a data mount cannot be connected to" {
    local_only
    needs_landlock 9
    use_data
    background /usr/bin/python3 -c '
import os, socket, time
os.chdir(os.environ["HOME"] + "/sales")
os.umask(0)
listener = socket.create_server("socket", family=socket.AF_UNIX)
print("listening", flush=True)
time.sleep(60)' >listener
    eventually has_text listener listening
    execute_attempts --capability data.read:sales <<'EOF'
import socket
listener = socket.create_server("socket", family=socket.AF_UNIX)
attempt("own", socket.socket(socket.AF_UNIX).connect, "socket")
attempt("host's", socket.socket(socket.AF_UNIX).connect, "/data/sales/socket")
EOF
    expect_lines "own ok" "host's EACCES"
}
