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
    std::string job{}; // rows of one job share a line of the README and a heading in the chart

    std::optional<Answers> answers{}; // of the first cell that ran
    bool answers_differ = false;

    // Those that have run, strongest first.
    std::vector<const Cell *> rivals() const;
};

struct Section {
    enum Kind {
        races,    // rivals, then the library; a bound is its least speed, as a multiple of the strongest rival's
        speedups, // all cells answer the same question; a bound is the least speed, as a multiple of the first cell's
        costs,    // a bound is the most cost, as a multiple of the first cell's
        figures   // a bound is the most that the figure itself may be
    };

    std::string name;
    std::string title;
    Kind kind;
    std::vector<Row> rows;

    bool compares_speeds() const { return kind == races || kind == speedups; }
    // What a cell's bound applies to, if all that it takes has run.
    std::optional<double> score(const Row &row, const Cell &cell) const;
};

using Table = std::vector<Section>;

std::string format_number(double value);
std::string format_ratio(double ratio); // two digits, since a third would be noise
