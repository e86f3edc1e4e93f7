/* Putting a real credential where its placeholder stands. */
#pragma once

#include "helper/egress/request.h"

/* Whether swap_credential would put the real value anywhere. */
bool swap_is_asked(const struct egress_credential *credential, const struct http_request *request);

/* Whether the head has the placeholder of a credential for USUAL_PLACES. Nobody told its user where
 * that belongs, so one that stays is worth a word. */
bool swap_is_missed(const struct egress_credential *credential, const struct http_request *request);

/* Only in the header or parameter that the credential names. In a header that includes the inside
 * of Basic authentication. A credential without a placeholder is its header's whole value. Returns
 * whether it put the value anywhere. */
bool swap_credential(struct pool *pool, const struct egress_credential *credential,
                     struct http_request *request);
