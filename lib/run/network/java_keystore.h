/* A trust store in JKS, the one format that every Java reads without a password. */
#pragma once

#include "core/base/buf.h"

/* Appends a store that trusts one certificate, given as DER. Its password is Java's usual one. */
void java_keystore_write(struct bytes certificate, struct buf *out);
