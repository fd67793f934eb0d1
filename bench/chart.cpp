#include "chart.h"

#include <algorithm>
#include <sstream>

namespace {

constexpr double width = 820, bars_left = 330, bars_width = 430, line_height = 22;
constexpr const char *ink = "#1f2933", *faint_ink = "#616e7c";

double speed_of(const Section &section, const Row &row) {
    return section.charted ? section.score(row, row.cells.back()).value_or(0) : 0;
}

void label(std::ostream &svg, double x, double y, const char *fill, const char *style, const std::string &text) {
    svg << "<text x='" << x << "' y='" << y << "' fill='" << fill << "' " << style << ">" << text << "</text>\n";
}

void box(std::ostream &svg, double x, double y, double w, double h, const char *fill) {
    svg << "<rect x='" << x << "' y='" << y << "' width='" << w << "' height='" << h << "' fill='" << fill << "'/>\n";
}

} // namespace

std::string svg_of(const Table &table) {
    double fastest = 1;
    for (const Section &section : table) {
        for (const Row &row : section.rows) {
            fastest = std::max(fastest, speed_of(section, row));
        }
    }
    const double scale = bars_width / fastest;

    std::ostringstream body;
    label(body, 20, 32, ink, "font-size='18' font-weight='bold'", "How many times as fast as a tuned k-d tree");
    label(body, 20, 52, faint_ink, "",
          "One thread, 100,000 entities unless stated. The grey part of a bar is nanoflann's speed.");
    double y = 62;
    for (const Section &section : table) {
        if (!section.charted) continue;
        y += 1.5 * line_height;
        label(body, 20, y, ink, "font-weight='bold'", section.title);
        for (const Row &row : section.rows) {
            const double speed = speed_of(section, row);
            if (speed == 0) continue;
            y += line_height;
            label(body, bars_left - 10, y, ink, "text-anchor='end'", row.description);
            box(body, bars_left, y - 12, speed * scale, 15, "#2673c4");
            box(body, bars_left, y - 12, std::min(speed, 1.0) * scale, 15, "#b4bdc7");
            label(body, bars_left + speed * scale + 6, y, ink, "", format_number(speed) + "&#215;");
        }
    }

    std::ostringstream svg;
    const double height = y + line_height;
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height << "' viewBox='0 0 "
        << width << " " << height << "' font-family='Helvetica, Arial, sans-serif' font-size='13'>\n";
    box(svg, 0, 0, width, height, "#ffffff");
    return svg.str() + body.str() + "</svg>\n";
}
