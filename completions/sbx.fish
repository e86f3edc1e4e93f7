# fish completion for the sbx tools. The options are read from --help, so they cannot go stale.

for tool in sbx-lint sbx-contract sbx-approve sbx-audit sbx-run sbx-pod sbx-reap
    command -q $tool; or continue
    for line in ($tool --help)
        set -l part (string match -r '^  (?:-., |    )--([a-z-]+)( [^ ]+|)  +(.*)' -- $line)
        or continue
        set -l value
        switch (string trim -- $part[3])
            case ''
            case DIR
                set value -x -a '(__fish_complete_directories)'
            case FILE PATH KEY
                set value -r
            case '*|*'
                set value -x -a (string replace -a '|' ' ' -- $part[3])
            case '*'
                set value -x
        end
        complete -c $tool -l $part[2] -d $part[4] $value
    end
end
