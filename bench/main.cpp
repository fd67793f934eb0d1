// Runs the table through Google Benchmark, checks the answers and prints the results.
#include "report.h"

#include <algorithm>
#include <benchmark/benchmark.h>
#include <climits>
#include <iostream>
#include <sstream>
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace {

struct Options {
    std::string page;
    std::vector<std::pair<std::string, float>> files;
};

void print_help() {
    std::cout << "spatial_bench [--smoke] [--publish=PAGE.md] [--points=FILE,RADIUS]... [Google Benchmark's options]\n"
                 "  --smoke    shrink every scene: checks the answers, and the figures mean nothing\n"
                 "  --publish  put the tables into a Markdown page, and the chart beside it\n"
                 "  --points   add benchmarks named file/... on your own points, one \"x y z\" to a line\n\n";
    benchmark::PrintDefaultHelp();
}

Options parse(const std::vector<std::string> &arguments) {
    Options options;
    for (const std::string &argument : arguments) {
        const size_t equals = argument.find('=');
        const std::string name = argument.substr(0, equals);
        const std::string value = equals == std::string::npos ? "" : argument.substr(equals + 1);
        const size_t comma = value.rfind(',');
        float radius = 0;
        if (name == "--publish" && !value.empty()) {
            options.page = value;
        } else if (name == "--points" && std::istringstream(value.substr(comma + 1)) >> radius && radius > 0) {
            options.files.emplace_back(value.substr(0, comma), radius);
        } else if (argument != "--smoke") {
            throw std::runtime_error("cannot use the argument " + argument + "; see --help");
        }
    }
    return options;
}

// Google Benchmark enters a benchmark several times while it picks an iteration count, so the last trial is kept.
class Runner {
  public:
    void run(benchmark::State &state, const Section &section, Row &row, Cell &cell) {
        if (current != &cell) start(section, row, cell);
        while (state.KeepRunning()) {
            play_round();
        }
        state.counters[cell.unit] = cell.figure.value_or(0);
    }

  private:
    // Slow work would otherwise get one round, on cold caches.
    static constexpr int most_early_rounds = 3;
    static constexpr double early_nanoseconds = 4e8;

    void play_round() {
        const double figure = trial.round();
        current->figure = std::min(figure, current->figure.value_or(figure));
    }

    void start(const Section &section, Row &row, Cell &cell) {
        trial = {}; // frees the last scene before the next is made
        trial = cell.workload(cell.setup);
        current = &cell;
        cell.unit = trial.unit;
        double spent = 0;
        for (int i = 0; i < most_early_rounds && spent < early_nanoseconds; i++) {
            spent += nanoseconds([&] { play_round(); });
        }
        if (section.kind != Section::speedups || !trial.answers) return;
        const Answers answers = trial.answers();
        if (!row.answers) row.answers = answers;
        if (!answers.agree_with(*row.answers)) row.answers_differ = true;
    }

    Cell *current = nullptr;
    Trial trial;
};

void register_cells(Table &table, Runner &runner) {
    for (Section &section : table) {
        for (Row &row : section.rows) {
            for (Cell &cell : row.cells) {
                if (!can_run(cell.setup)) continue;
                const std::string name = section.name + "/" + row.name + "/" + cell.name;
                auto run = [&](benchmark::State &state) { runner.run(state, section, row, cell); };
                benchmark::RegisterBenchmark(name.c_str(), run)->Unit(benchmark::kMillisecond);
            }
        }
    }
}

bool answers_agree(const Table &table) {
    return std::all_of(table.begin(), table.end(), [](const Section &section) {
        return std::none_of(section.rows.begin(), section.rows.end(),
                            [](const Row &row) { return row.answers_differ; });
    });
}

int run(std::vector<char *> arguments) {
    const bool smoke = std::count(arguments.begin(), arguments.end(), std::string("--smoke")) > 0;
    if (smoke) limit_counts(2000);
    std::string default_time = smoke ? "--benchmark_min_time=0" : "--benchmark_min_time=0.05";
    arguments.insert(arguments.begin() + 1, default_time.data()); // first, so that the user's own wins
    int count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data(), print_help);
    const Options options = parse({arguments.begin() + 1, arguments.begin() + count});

    Table table = all_benchmarks();
    for (const auto &[path, radius] : options.files) {
        table.push_back(file_benchmarks(path, radius));
    }
    Runner runner;
    register_cells(table, runner);
    if (benchmark::RunSpecifiedBenchmarks() == 0) return 1;
    benchmark::Shutdown();

    std::cout << "\n" << markdown_of(table);
    if (!answers_agree(table)) return 1;
    if (!options.page.empty()) publish(table, options.page);
    return 0;
}

} // namespace

int main(int argc, char **argv) {
#ifdef __GLIBC__
    // Keep freed memory, or nanoflann would pay for page faults in every rebuild.
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    mallopt(M_MMAP_MAX, 0);
#endif
    try {
        return run({argv, argv + argc});
    } catch (const std::exception &error) {
        std::cerr << "spatial_bench: " << error.what() << "\n";
        return 2;
    }
}
