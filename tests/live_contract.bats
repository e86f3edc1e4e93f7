#!/usr/bin/env bats
# What a request, a policy and lint have to say about live steps, before anything runs.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

step() { capture sbx-contract --session s --live "$@"; }

@test "live, from_session and truncate_output are sealed, and are absent unless asked for" {
    offer 'session: "s", live: true, truncate_output: false'
    expect_sealed '.live and .truncate_output'
    offer '' --from-session built --truncate-output
    expect_sealed '.from_session == "built" and .truncate_output and .entrypoint != "main.py"'
    offer 'session: "s", live: false, from_session: null, truncate_output: false'
    expect_sealed 'keys - ["live", "from_session", "truncate_output"] == keys'
    step -c pass --format text
    [[ $output == *"session       s, live"*" --truncate-output"* ]]
}

@test "a contradiction among them is refused, and so is a proposal that holds one" {
    refuses bad_input <<'TABLE'
live: true => live: a live step belongs to a session
live: "yes", session: "s" => live:
from_session: "a", session: "b" => cannot come with session
from_session: "a", live: true => cannot come with live
from_session: "../a" => from_session: "../a" must be
truncate_output: 1 => truncate_output:
TABLE
    refuses policy <<'TABLE'
code: null, session: "s", proposal: {code: "1", live: true} => a proposal may hold only
code: null, proposal: {code: "1", from_session: "s"} => a proposal may hold only
code: null, proposal: {code: "1", truncate_output: true} => a proposal may hold only
TABLE
}

@test "the digest covers them, and --retry and sbx-lint keep them" {
    for flags in '--session s --live' '--from-session s --truncate-output'; do
        read -ra words <<<"$flags"
        sbx-contract "${words[@]}" -c pass >first
        for way in 'sbx-contract --retry first' "sbx-lint $flags -c pass | sbx-contract"; do
            capture bash -c "$way"
            expect --slurpfile first first '{session, live, from_session, truncate_output} ==
                ($first[0] | {session, live, from_session, truncate_output})'
        done
        capture sbx-run < <(jq -c 'del(.live, .from_session)' first)
        expect_refusal digest
    done
}

@test "a policy can allow no live session, and a runner is held to the sealer's bounds" {
    use_policy <<<'sessions: {max_live: 0}'
    step -c pass
    expect_refusal policy 'sessions.max_live is 0'
    offer 'session: "s"'
    expect_sealed 'has("demands") | not'
    use_policy <<<'sessions: {max_count: 0}'
    offer 'from_session: "s"'
    expect_refusal policy 'from_session:' 'sessions.max_count is 0'
    use_policy <<<'sessions: {idle_timeout: 0s}'
    step -c pass
    expect_usage_error sessions.idle_timeout

    use_policy <<<'sessions: {max_live: 2, idle_timeout: 1m}'
    seal --session s --live -c pass
    SBX_POLICY=/dev/null capture sbx-run "$contract"
    expect_refusal policy 'sessions.max_live' '64 in place of 2' sessions.idle_timeout
}

@test "a live step cannot have a credential's real value, which another step can" {
    export TOKEN=0123456789abcdef
    use_policy <<'YAML'
credentials: {key: {from_env: TOKEN, env: KEY, delivery: env}}
capabilities: {api: {hosts: [api.test], credential: key}}
YAML
    execute --session s --live --capability api -- true
    expect_refusal policy credentials.key 'would stay in the sandbox for later steps'
    execute --session s --capability api -- true
    expect '.status == "succeeded" and .session.variables == null and (.enforcement.freeze | not)'
}

@test "lint takes top-level await and the names of earlier steps, and relaxes nothing else" {
    SBX_POLICY=/dev/null
    step -c $'await f(df)\nasync with a as b: pass\nasync for x in y: [z async for z in x]'
    expect_sealed '.lint.findings == []'
    step --language javascript -c 'const x = await f(earlier); for await (const y of x) {}'
    expect_sealed '.lint.findings == []'
    step -c 'await f(os.system("ls"))'
    expect_refusal lint shell-escape
    step --language javascript -c 'await eval(earlier)'
    expect_refusal lint dynamic-code
}

@test "lint says what to do in place of each habit from notebooks" {
    local code text
    SBX_POLICY=/dev/null
    while IFS='|' read -r code text; do
        step -c "$(printf %b "$code")"
        expect_refusal lint "$text"
    done <<'ROWS'
%matplotlib inline|plt.show() saves each figure
!pip install x|(--install)
%pip install x|(--install)
! python -m pip install x|(--install)
!ls -l|send it as a command
files = !ls|"files = !ls" is a command for a notebook or a shell, not Python; send it as a command
%%bash\nls|send it as a command
%%time\nx = 1|time.perf_counter()
%load_ext autoreload|there are no magics here
df.head?|write help(NAME)
What is this?|is not valid Python
x = != 1|is not valid Python
ROWS
}
