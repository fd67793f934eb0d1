// The results as Markdown, aligned so that it reads well in a terminal too.
#pragma once

#include "table.h"

// The machine, then a table for each section that ran, then the bounds that were missed.
std::string markdown_of(const Table &table);
// Replaces the figures in a Markdown page, and writes the chart beside it.
void publish(const Table &table, const std::string &page_path);
