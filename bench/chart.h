// A section of races as horizontal bars on a logarithmic scale: wins to the right, losses to the left.
#pragma once

#include "table.h"

std::string svg_of(const Section &races);
