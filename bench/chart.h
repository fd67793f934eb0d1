// The charted sections as horizontal bars.
#pragma once

#include "table.h"

std::string svg_of(const Table &table);
