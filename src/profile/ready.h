/* The ready profiles, as they were when this program was built. */
#pragma once

/* The text of the one in the file `name`, such as "c.toml"; or NULL. */
const char *ready_profile_text(const char *name);
