#!/usr/bin/env bats
# lib/tree: which files a directory yields. The real git is the reference.

bats_require_minimum_version 1.5.0

setup() {
    TREE_LIST=$(realpath "${SBX_BUILD:-$BATS_TEST_DIRNAME/../build}/unit/tree_list")
    unset "${!GIT_@}"
    export HOME=$BATS_TEST_TMPDIR/home XDG_CONFIG_HOME=$BATS_TEST_TMPDIR/xdg GIT_CONFIG_NOSYSTEM=1
    mkdir -p "$HOME" "$XDG_CONFIG_HOME/git" "$BATS_TEST_TMPDIR/repo"
    git config --global user.name Test
    git config --global user.email test@example.com
    git config --global init.defaultBranch main
    cd "$BATS_TEST_TMPDIR/repo" || return
    git init -q
}

tree_list() {
    timeout 60 "$TREE_LIST" "$@"
}

# Each file holds its own path.
make_files() {
    local path
    for path; do
        mkdir -p -- "$(dirname -- "$path")"
        printf %s "$path" >"$path"
    done
}

lines_of() {
    printf '%s\n' "$@"
}

# lists 'PATH PATH...' ARG...
lists() {
    local found
    found=$(tree_list "${@:2}")
    diff <(echo "$1") <(echo "${found//$'\n'/ }")
}

agrees_with_git() {
    local found
    found=$(tree_list "${1:-.}")
    [[ -n $found ]]
    diff <(git -C "${1:-.}" ls-files -z --cached --others --exclude-standard |
        LC_ALL=C sort -zu | tr '\0' '\n') - <<<"$found"
}

# refuses GLOB ARG...
refuses() {
    local message code=0
    message=$(tree_list "${@:2}" 2>&1) || code=$?
    echo "$code: $message"
    # shellcheck disable=SC2053 # it is meant as a pattern
    [[ $code == 2 && $message == bad_input:\ $1 ]]
}

@test "files come in order of path, with content, the owner's x bit and the prefix" {
    make_files b a/z a.c
    chmod 744 b
    chmod 655 a.c
    lists 'in/a.c - 3 a.c in/a/z - 3 a/z in/b x 1 b' --long --prefix in .
}

@test "each form of pattern means what it does to git" {
    make_files a.o b.c top sub/top sub/a.o sub/x/y/z.c sub/x/b.c doc/a doc/x/a out/a x/out \
        '#a' '!a' 'a ' 'a b' 'a*' '[a' ']' 'é'
    local pattern
    for pattern in '*.o' /top top out/ out 'doc/*' 'doc/**' '**/x' '**/x/' 'sub/**/*.c' '***/b.c' \
        'sub/*/b.c' 's**b' '?.[co]' '[!a].?' '[^a].?' '[[:alpha:]].o' '[]]' '[a' '\[a' '#a' '\#a' \
        '\!a' 'top  ' 'a\ ' 'a b' 'a\*' "top\\" 'sub\/top' 'sub/[^/]*.o' 'out//' / '!' '?' '??'; do
        echo "pattern: $pattern"
        lines_of "$pattern" >.gitignore
        agrees_with_git
    done
}

@test "later and deeper rules win, but nothing returns from an ignored directory" {
    make_files a.log keep.log sub/b.log sub/keep.log out/keep.log
    lines_of '*.log' '!keep.log' out/ >.gitignore
    lines_of '!*.log' /keep.log >sub/.gitignore
    lines_of '!*' >out/.gitignore
    lists '.gitignore keep.log sub/.gitignore sub/b.log' .
    agrees_with_git
}

@test "an ignore file may have a BOM, CRLF and no last newline" {
    make_files a b c d
    printf '\xef\xbb\xbfa\r\nb \r\n\r\nc' >.gitignore
    lists '.gitignore d' .
    agrees_with_git
}

@test "an ignore file that would be misread is refused" {
    make_files a
    local text
    for text in '\xff\xfea\0\n\0' '\xfe\xff\x4e\x2d' 'b\na\0\n\0'; do
        printf '%b' "$text" >.gitignore
        refuses '*/.gitignore: cannot tell what it ignores: it is not UTF-8 text*' .
    done
    printf 'b\ra\r' >.gitignore
    refuses '*/.gitignore: *lines end in CR alone*' .
    printf '# caf\xe9\na\n' >.gitignore
    lists .gitignore .
}

@test "a .gitignore that is a link is not obeyed" {
    make_files a
    lines_of a >rules
    ln -s rules .gitignore
    lists '.gitignore a rules' .
    agrees_with_git
}

@test "a subdirectory obeys the directories above it" {
    make_files a/b/{one,two,three,four,five}
    lines_of one four >.gitignore
    lines_of /b/two >a/.gitignore
    lines_of a/b/three >.git/info/exclude
    git add -f a/b/four
    lists 'five four' a/b
    agrees_with_git a/b
}

@test "an ignored directory that is named obeys only its own rules" {
    make_files out/x/{a.js,a.map}
    lines_of out '*.js' >.gitignore
    lines_of '*.map' >out/x/.gitignore
    lists '.gitignore a.js' out/x
}

@test "outside a repository, .gitignore and the user's excludes apply" {
    rm -rf .git
    make_files sub/{a,b,c}
    lines_of a >sub/.gitignore
    lines_of b >"$XDG_CONFIG_HOME/git/ignore"
    lines_of c >.gitignore
    lists '.gitignore c' sub
}

@test "the global excludes come from the nearest configuration" {
    make_files a b c d
    lines_of a >"$XDG_CONFIG_HOME/git/ignore"
    lists 'b c d' .
    lines_of b >"$HOME/my #1"
    lines_of '[Core] ; why' ' ExcludesFile = ~/"my #1" # why' '[core "x"]' 'excludesFile = no' \
        >>"$HOME/.gitconfig"
    lists 'a c d' .
    agrees_with_git
    lines_of c >"$HOME/other"
    git config --file "$HOME/more" core.excludesFile "$HOME/other"
    git config --global include.path more
    lists 'a b d' .
    lines_of d a >.git/mine
    lines_of '!a' >.git/info/exclude
    git config core.excludesFile .git/mine
    lists 'a b c' .
    agrees_with_git
    printf '[includeIf "onbranch:%s"]\npath = x\n' {1..1000} >"$HOME/more"
    lists 'a b c' .
    printf '[includeIf "onbranch:x"]\npath = x\n' >>"$HOME/more"
    refuses '*/more: *limit of 1000 conditional includes*' .
    rm "$HOME/more"
    git config include.path config
    refuses '*/config: *limit of 64 includes*' .
}

@test "tracked files are kept, in each index version and with each hash" {
    local long hash version
    long=$(printf %0200d 0)
    make_files "out/$long" out/{kept,new,other} a.log b.log
    lines_of out '*.log' >.gitignore
    for hash in sha1 sha256; do
        for version in 2 3 4; do
            rm -rf .git
            git init -q --object-format=$hash
            git add -f "out/$long" out/kept a.log
            git commit -qm first
            [[ $version == 2 ]] || git add -fN out/new
            git update-index --index-version $version
            agrees_with_git
        done
    done
}

@test "a sparse index is understood" {
    make_files here/a.log away/b
    git add .
    git commit -qm first
    git sparse-checkout set --sparse-index here
    lines_of '*.log' >.git/info/exclude
    lists here/a.log .
}

@test "a split or damaged index is refused" {
    make_files a
    git add a
    git update-index --split-index
    refuses '*/.git/index: *--no-split-index*' .
    git update-index --no-split-index
    lists a .
    truncate -s -30 .git/index
    refuses '*/.git/index: *damaged*' .
}

@test "a linked worktree has its own index and the shared excludes" {
    git commit -q --allow-empty -m first
    git worktree add -q ../linked
    lines_of '*.log' >.git/info/exclude
    make_files ../linked/{a.log,b.log,c}
    git -C ../linked add -f a.log
    lists 'a.log c' ../linked
    agrees_with_git ../linked
}

@test "submodules and nested repositories obey their own rules" {
    git init -q ../library
    make_files ../library/a.log
    git -C ../library add .
    git -C ../library commit -qm first
    git -c protocol.file.allow=always submodule -q add ../library vendor/library
    git init -q nested
    git init -q vendor/ignored
    make_files nested/{b.log,c} vendor/library/d vendor/ignored/e fake/{.git/x,f,g.log}
    lines_of '*.log' vendor '.git?*' >.gitignore
    lines_of c >nested/.git/info/exclude
    lines_of d >.git/modules/vendor/library/info/exclude
    lists '.gitmodules fake/f nested/b.log vendor/library/a.log' .
}

@test "--include takes what git ignores, and .git only by that name" {
    make_files a a.env build/{app.js,app.map,deep/b.env}
    lines_of build '*.env' >.git/info/exclude
    lists 'a' .
    lists 'a build/app.js' --include build/app.js .
    lists 'a a.env build/deep/b.env' --include '*.env' .
    lists 'a build/app.js build/deep/b.env' --include build/ --include '!*.map' .
    lists 'a' --include HEAD --include '.*' --include '.git*' .
    lists '.git/HEAD a' --include .git/HEAD --include config .
    git init -q build/nested
    lists 'a build/app.js build/app.map build/deep/b.env' --include build .
    diff <(tree_list --include /.git --exclude hooks .) \
        <(find .git a -type f ! -path '*/hooks/*' | LC_ALL=C sort)
}

@test "--exclude wins over --include and over the index" {
    make_files a b sub/{a,c}
    git add .
    lists 'b sub/c' --exclude a --include a .
    lists 'b sub/a sub/c' --exclude ./a .
    lists 'a b' --exclude sub/ --include sub/c .
}

@test "data is taken although ignored, and without credentials" {
    make_files a.csv .env .env.local .env.example sub/{.netrc,.ssh/config,.git/config,.hidden} \
        {fixture,private}.pem ignored/{b.csv,secrets.yaml}
    lines_of '*.csv' private.pem ignored >.git/info/exclude
    lists '.env.example a.csv fixture.pem ignored/b.csv sub/.hidden' --data .
    echo damaged >.git/index
    lists '.env.example a.csv ignored/b.csv sub/.hidden' --data .
}

@test "empty directories are kept, and an ignored one only if it is empty" {
    mkdir -p empty/inner logs excluded build/empty
    make_files build/a.o build/sub/b.js only/a.o
    lines_of logs build '*.o' >.git/info/exclude
    lists 'empty/ empty/inner/ logs/ only/' --dirs --exclude excluded .
    lists 'build/ build/sub/ build/sub/b.js logs/ only/' --dirs --exclude 'e*' --include '*.js' .
}

@test "a link that stays inside is kept as it is, even if it dangles or loops" {
    make_files real/a
    local target
    for target in a ./a ../real//a . .. missing ../missing/x link; do
        ln -sfn "$target" real/link
        lists "real/a - 6 real/a real/link -> $target" --long .
    done
}

@test "a link that reaches the inside by way of the host's names becomes relative" {
    make_files real/a top
    local case
    for case in "$PWD/real/a:a" "$PWD/top:../top" "$PWD:.." ../../repo/top:../top \
        "$(pwd -P)/real/missing:missing"; do
        ln -sfn "${case%:*}" real/link
        lists "real/link -> ${case##*:}" --long --exclude a --exclude top .
    done
}

@test "a link that leaves the directory is refused" {
    make_files a ../repo-secret
    ln -s . here
    local target
    for target in ../repo-secret .. ../missing /missing "$PWD/../missing" here/../repo-secret; do
        ln -sfn "$target" link
        refuses './link: *outside*--exclude' .
        lists 'a here' --exclude link .
    done
    lines_of link >.git/info/exclude
    lists 'a here' .
}

@test "a link cannot bring in what is ignored or excluded" {
    make_files private/key
    ln -s private/key link
    ln -s .git/config config
    lists 'config -> .git/config link -> private/key' --long --exclude private .
    lists 'config -> .git/config link -> private/key' --long --data --exclude private .
    lines_of private/ >.git/info/exclude
    lists 'config -> .git/config link -> private/key' --long .
}

@test "a FIFO is refused without waiting, even as one of git's files" {
    make_files a
    mkfifo .gitignore .git/index
    refuses './.gitignore: *FIFO*--exclude' .
    lists a --exclude .gitignore .
}

@test "a name that is not UTF-8 is refused" {
    make_files é $'bad\xff'
    refuses './bad\\xff: *UTF-8*--exclude' .
    lists é --exclude 'bad*' .
}

@test "the bounds on depth and path length are exact" {
    local deep long
    deep=$(printf 'd/%.0s' {1..63})a
    make_files "$deep"
    lists "$deep" .
    refuses '*limit of 64 levels*--exclude' --prefix p .
    long=$(printf '%0203d/' {1..5})file
    make_files "$long"
    lists "$long" --exclude d .
    mv "$long" "${long}s"
    refuses '*limit of 1024 bytes*--exclude' --exclude d .
}

@test "the bound on bytes covers files and directories together" {
    truncate -s 128M big
    make_files ../small
    lists big .
    refuses './big: *limit of 128Mi*--exclude' --file ../small .
    refuses '*limit of 128Mi*' --file big --file <(echo more)
}

@test "the bound on the number of files is exact" {
    mkdir many
    (cd many && seq 50000 | xargs touch)
    [[ $(tree_list . | wc -l) == 50000 ]]
    touch one-more
    refuses './one-more: *limit of 50000 files*' .
}

@test "ignore files and the index are bounded" {
    yes '#' | head -c 4M >.git/info/exclude
    lists '' .
    truncate -s 257M .git/index
    refuses '*/index: *limit of 256Mi*' .
    truncate -s +1 .git/info/exclude
    refuses '*/exclude: *limit of 4Mi*' .
}

@test "a named file may be a link or a pipe, but not a directory or missing" {
    make_files ../outside
    chmod +x ../outside
    ln -s ../outside link
    lists 'link x 10 ../outside' --long --file link
    printf piped | lists 'stdin - 5 piped' --long --file /dev/stdin
    refuses '.git: *--dir' --file .git
    refuses 'missing: *No such file*' --file missing
    refuses 'link: *Not a directory' link
}
