# Sums up the output of bats: the tests that were left out, by reason, those that failed, and then
# the counts.
#
# outcome  not 0 if the run failed, whatever its lines say
# in_ci    if not empty, a test may be left out only through not_applicable of helpers.bash

BEGIN { NAMED_MAX = 5; QUOTED_MAX = 8 }

!/^#/ { quotable = 0 }

/^ok .* # skip not applicable: / { inapplicable++; next }

/^ok .* # skip/ {
    name = reason = $0
    sub(/^ok [0-9]+ /, "", name)
    sub(/ # skip.*/, "", name)
    sub(/.* # skip ?(unavailable: )?/, "", reason)
    if (in_ci != "") {
        failures[++failed] = name " # skipped in CI: " reason
        next
    }
    if (!(reason in count))
        reasons[++reason_count] = reason
    if (++count[reason] <= NAMED_MAX)
        names[reason] = names[reason] "\n    " name
    skipped++
    next
}

/^# starts: / {
    for (i = 3; i < NF; i += 2)
        starts[$(i + 1)] += $i
}

/^# tests\/[^ ]*, [a-z ]*: [0-9]+ s$/ { file = " (" substr($0, 3) ")"; quotable = 0 }

/^ok / { passed++ }

/^not ok / {
    sub(/^not ok ([0-9]+ )?/, "")
    failures[++failed] = $0 file
    quotable = QUOTED_MAX
    next
}

/^#/ && quotable-- > 0 { failures[failed] = failures[failed] "\n    " substr($0, 1, 300) }

END {
    for (i = 1; i <= reason_count; i++) {
        reason = reasons[i]
        print "Left out, since this is not available: " reason names[reason]
        if (count[reason] > NAMED_MAX)
            print "    and " count[reason] - NAMED_MAX " more"
    }
    if (starts["forked"] + starts["warm"] + starts["cold"])
        printf "With --warm, %d starts were forked, %d warm and %d cold\n",
            starts["forked"], starts["warm"], starts["cold"]
    if (skipped)
        print skipped " left out"
    if (inapplicable)
        print inapplicable " not applicable to their runner or user"
    for (i = 1; i <= failed; i++)
        print "Failed: " failures[i]
    if (outcome && !failed)
        failed = 1
    printf "%d passed, %d failed\n", passed, failed
    exit failed > 0
}
