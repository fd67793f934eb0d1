// The benchmarks and their results. Each cell is one Google Benchmark, named section/row/cell.
#pragma once

#include "workloads.h"

#include <optional>

struct Cell {
    std::string name;
    Workload workload;
    Setup setup{};
    std::optional<double> bound{};

    std::optional<double> figure{}; // the lowest of all rounds, once run
    std::string unit{};
};

struct Row {
    std::string name;
    std::string description;
    std::vector<Cell> cells;

    std::optional<Answers> answers{}; // of the first cell that ran
    bool answers_differ = false;
};

struct Section {
    enum Kind {
        speedups, // all cells answer the same question; a bound is the least speed, as a multiple of the first cell's
        costs,    // a bound is the most cost, as a multiple of the first cell's
        figures   // a bound is the most that the figure itself may be
    };

    std::string name;
    std::string title;
    Kind kind;
    std::vector<Row> rows;
    bool charted = false;

    // What a cell's bound applies to, if all that it takes has run.
    std::optional<double> score(const Row &row, const Cell &cell) const {
        if (kind == figures) return cell.figure;
        const Cell &first = row.cells.front();
        if (&cell == &first || !cell.figure || !first.figure) return {};
        return kind == speedups ? *first.figure / *cell.figure : *cell.figure / *first.figure;
    }
};

using Table = std::vector<Section>;

Table all_benchmarks();
Section file_benchmarks(const std::string &path, float radius);

std::string format_number(double value);
