# fish completion for the sbx tools. The options are read from --help, so they cannot go stale.

set -l tool
set -l line
for tool in sbx-lint sbx-contract sbx-approve sbx-audit sbx-run sbx-pod sbx-reap sbx-mcp sbx-exec sbx-attach
    command -q $tool; or continue
    complete -c $tool -e # this file is loaded once under each tool's name
    for line in ($tool --help)
        set -l part (string match -r '^  (-.|  ).{2}--([a-z0-9-]+)( [^ ]+|)  +(.*)' -- $line)
        or continue
        set -l letter (string replace -f -- - -s $part[2])
        set -l value
        switch (string trim -- $part[4])
            case ''
            case DIR
                set value -x -a '(__fish_complete_directories)'
            case FILE PATH KEY
                set value -r
            case '*|*'
                set value -x -a (string replace -a '|' ' ' -- $part[4])
            case '*'
                set value -x
        end
        complete -c $tool $letter -l $part[3] -d $part[5] $value
    end
end
