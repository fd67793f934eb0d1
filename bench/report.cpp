#include "report.h"
#include "chart.h"
#include "grid.h"
#include "rivals.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

namespace {

using Line = std::vector<std::string>;

constexpr size_t text_columns = 3; // these come first, and are set flush left

std::string cpu_name() {
    std::ifstream info("/proc/cpuinfo");
    std::string family;
    for (std::string line; std::getline(info, line);) {
        const std::string value = line.substr(std::min(line.find(':') + 2, line.size()));
        if (line.rfind("cpu family", 0) == 0) family = " (family " + value + ")";
        if (line.rfind("model name", 0) == 0) return value + family;
    }
    return "an unnamed CPU";
}

std::string machine() {
    const Scene nothing;
    const Grid grid(Setup{}, nothing);
    std::ostringstream text;
    text << "Measured on " << cpu_name() << " with " << std::thread::hardware_concurrency() << " hardware threads, "
         << "the " << spatial_backend_name(spatial_get_backend(grid.get())) << " backend, compiler " << COMPILER_NAME
         << (nanoflann_version().empty() ? ", without nanoflann" : ", nanoflann ") << nanoflann_version() << ".\n";
    return text.str();
}

bool misses_bound(const Section &section, const Row &row, const Cell &cell) {
    const std::optional<double> score = section.score(row, cell);
    if (!score || !cell.bound) return false;
    return section.kind == Section::speedups ? *score < *cell.bound : *score > *cell.bound;
}

std::string verdict(const Section &section, const Row &row, const Cell &cell) {
    if (!cell.bound || !section.score(row, cell)) return "";
    std::ostringstream text;
    text << (misses_bound(section, row, cell) ? "MISSES " : "") << (section.kind == Section::speedups ? ">= " : "<= ")
         << std::setprecision(3) << *cell.bound;
    return text.str();
}

// The heading of each column and the row's entry in it, side by side.
std::pair<Line, Line> columns_of(const Section &section, const Row &row) {
    Line heads{section.name + "/", "Work", "Unit"}, entries{row.name, row.description, ""};
    auto add = [&](const std::string &head, const std::string &entry) {
        heads.push_back(head);
        entries.push_back(entry);
    };
    for (const Cell &cell : row.cells) {
        if (cell.figure) entries[2] = cell.unit;
        add(cell.name, cell.figure ? format_number(*cell.figure) : "");
        const std::optional<double> score = section.score(row, cell);
        if (section.kind != Section::figures) {
            add(section.kind == Section::speedups ? "Speed" : "Cost", score ? format_number(*score) + "x" : "");
        }
        add("Bound", verdict(section, row, cell));
    }
    return {heads, entries};
}

// The first line is the heading. A column with no entry is left out.
std::string aligned(const std::vector<Line> &lines) {
    std::vector<std::string> text(lines.size() + 1, "|");
    for (size_t column = 0; column < lines[0].size(); column++) {
        size_t width = 0;
        for (size_t i = 1; i < lines.size(); i++) {
            width = std::max(width, lines[i][column].size());
        }
        if (width == 0) continue;
        width = std::max(width, lines[0][column].size());
        const bool left = column < text_columns;
        text[1] += std::string(width + 1, '-') + (left ? "-|" : ":|");
        for (size_t i = 0; i < lines.size(); i++) {
            const std::string &entry = lines[i][column], padding(width - entry.size(), ' ');
            text[i == 0 ? 0 : i + 1] += " " + (left ? entry + padding : padding + entry) + " |";
        }
    }
    std::string joined;
    for (const std::string &line : text) {
        joined += line + "\n";
    }
    return joined;
}

void write_file(const std::filesystem::path &path, const std::string &text) {
    std::ofstream file(path, std::ios::binary);
    if (!(file << text << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

} // namespace

std::string markdown_of(const Table &table) {
    std::string text = machine(), missed, differing;
    for (const Section &section : table) {
        std::vector<Line> lines(1);
        for (const Row &row : section.rows) {
            if (std::none_of(row.cells.begin(), row.cells.end(), [](const Cell &cell) { return cell.figure; }))
                continue;
            auto [heads, entries] = columns_of(section, row);
            lines[0] = heads;
            lines.push_back(entries);
            const std::string item = " `" + section.name + "/" + row.name + "`";
            auto misses = [&](const Cell &cell) { return misses_bound(section, row, cell); };
            if (std::any_of(row.cells.begin(), row.cells.end(), misses)) missed += item;
            if (row.answers_differ) differing += item;
        }
        if (lines.size() > 1) text += "\n### " + section.title + "\n\n" + aligned(lines);
    }
    text += missed.empty() ? "\nNo row above misses its bound.\n" : "\nRows that miss their bound:" + missed + "\n";
    return differing.empty() ? text : text + "\nANSWERS DIFFER:" + differing + "\n";
}

void publish(const Table &table, const std::string &page_path) {
    const std::string begin = "<!-- figures -->\n", end = "<!-- end of figures -->";
    std::ostringstream contents;
    contents << std::ifstream(page_path, std::ios::binary).rdbuf();
    const std::string page = contents.str();
    const size_t from = page.find(begin), to = page.find(end, from);
    if (to == std::string::npos)
        throw std::runtime_error(page_path + " is missing, or has no place marked for figures");
    write_file(page_path, page.substr(0, from) + begin + "\n" + markdown_of(table) + "\n" + page.substr(to));
    write_file(std::filesystem::path(page_path).replace_extension(".svg"), svg_of(table));
}
