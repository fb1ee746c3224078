#pragma once

#include "runtime/relay.h"
