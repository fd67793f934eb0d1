// Writes the results into the manual, whose root is the current folder.
#pragma once

#include "table.h"

// Throws unless each page is there, with a place marked for its figures.
void check_pages();
// Replaces the figures of README.md and docs/performance.md, and the chart. `table` is published_benchmarks().
void publish(const Table &table, const std::string &cpu);
