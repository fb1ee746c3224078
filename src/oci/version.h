/* The versions of the OCI runtime-spec that this runtime follows. */
#pragma once

#define OCI_VERSION_OLDEST "1.0.0"
#define OCI_VERSION "1.3.0"
