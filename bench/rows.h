// Every benchmark, with the bound that it is held to.
#pragma once

#include "table.h"

// What the manual shows. The first section is the one of the README and the chart.
Table published_benchmarks();
// Those, then the rest.
Table all_benchmarks();
Section file_benchmarks(const std::string &path, float radius);
