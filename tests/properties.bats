#!/usr/bin/env bats
# Random cases against independent oracles. SBX_SEED chooses other cases.

load helpers

SEED=${SBX_SEED:-1}

holds() { /usr/bin/python3 "$SBX_TOP/tests/properties.py" "$1" "$SEED"; }

@test "the canonical form is ECMAScript's (seed $SEED)" { holds canonical_form; }
@test "a quantity is its exact fraction, and reads back (seed $SEED)" { holds units; }
@test "ignore patterns match what they do for git (seed $SEED)" { holds file_patterns; }
@test "a URL's path resolves as Python's does (seed $SEED)" { holds url_paths; }
@test "a host matches in any spelling, for the proxy and lint alike (seed $SEED)" { holds hosts; }
