#!/usr/bin/env bats
# The change tracker and the session store, with no sandbox. SBX_SEED chooses other cases.

load helpers

SEED=${SBX_SEED:-1}

holds() { /usr/bin/python3 "$SBX_TOP/tests/workspace_store.py" "$1" "$SEED"; }

@test "after random steps the store is the tree, and only new content was copied (seed $SEED)" {
    holds random_steps
}
@test "a file that is only read is neither hashed nor copied, and one that is moved is kept once" {
    holds reading_is_free
}
@test "a change is found although its event was lost" { holds lost_events; }
@test "a change is found although it came through a name that is gone" { holds removed_name; }
@test "a mode hides no change, and stays as it is" { holds hidden_by_modes; }
@test "a session's file stays within twice the size of its content" { holds compaction; }
