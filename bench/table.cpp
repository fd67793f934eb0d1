#include "table.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace {

std::string with_decimals(double value, int decimals) {
    std::ostringstream text;
    text << std::fixed << std::setprecision(decimals) << value;
    return text.str();
}

} // namespace

std::vector<const Cell *> Row::rivals() const {
    std::vector<const Cell *> ran;
    for (const Cell &cell : cells) {
        if (cell.setup.rival != nullptr && cell.figure) ran.push_back(&cell);
    }
    std::sort(ran.begin(), ran.end(), [](const Cell *a, const Cell *b) { return a->figure < b->figure; });
    return ran;
}

std::optional<double> Section::score(const Row &row, const Cell &cell) const {
    if (kind == figures) return cell.figure;
    const std::vector<const Cell *> rivals = row.rivals();
    const Cell &base = rivals.empty() ? row.cells.front() : *rivals.front();
    if (&cell == &base || !cell.figure || !base.figure) return {};
    return compares_speeds() ? *base.figure / *cell.figure : *cell.figure / *base.figure;
}

std::string format_number(double value) {
    return with_decimals(value, value == 0 || value >= 100 ? 0 : value >= 3 ? 1 : 2);
}

std::string format_ratio(double ratio) { return with_decimals(ratio, ratio >= 9.95 ? 0 : ratio >= 0.995 ? 1 : 2); }
