#!/bin/sh
# submit.sh TENANT SUBJECT ARGUMENT...
# What a team's application does: it seals a request, signs it and hands it to the service.
# The lock keeps the contracts of two writers apart.
set -eu
tenant=$1 subject=$2
shift 2
sbx-contract --tenant "$tenant" --subject "$subject" --sign "keys/$tenant.pem" "$@" |
    flock contracts.lock sh -c 'cat >contracts'
