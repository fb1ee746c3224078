/* Inside a job, the account is the one in the /etc/passwd that was generated for it. */
#pragma once

#include "account/passwd.h"

MUST_USE int job_passwd_read(struct arena *arena, struct account *account, struct error *err);
