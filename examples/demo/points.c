#include "points.h"

#include "common.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

enum { MAX_FIELDS = 16, MAX_NUMBER_LENGTH = 127 };

/* One line, without its quotes and the empty fields at either end. Only the first MAX_FIELDS fields are kept. */
typedef struct row {
    const char *fields[MAX_FIELDS];
    uint32_t count;
    char separator; /* ';', ',' or ' ' */
} row;

/* What earlier lines have settled. A line number of 0 means not yet seen. */
typedef struct reader {
    point_file *file;
    uint32_t line;
    uint32_t first_point_line;
    char separator;
    uint32_t decimal_point_line, decimal_comma_line;
    bool comma_is_decimal; /* some comma could not have been a thousands mark */
    row heading;           /* the last title or header */
    uint32_t heading_line;
    uint32_t lone_number_line;
    double lone_number; /* XYZ and PTS files open with their count of points */
} reader;

static bool fail(point_file *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(file->error, sizeof file->error, format, arguments);
    va_end(arguments);
    return false;
}

/* ---- Bytes to text ---- */

/* Takes one UTF-16 unit or, from anything else, one byte or one of the UTF-8 sequences that matter here. */
static uint32_t next_character(const uint8_t *bytes, size_t size, size_t *at) {
    static const struct {
        const char *utf8;
        uint32_t character;
    } known[] = {{"\xEF\xBB\xBF", 0xFEFF}, {"\xE2\x88\x92", 0x2212}, {"\xC2\xA0", 0xA0}};
    const uint8_t *next = bytes + *at;
    const bool little = size >= 2 && bytes[0] == 0xFF && bytes[1] == 0xFE;
    const bool big = size >= 2 && bytes[0] == 0xFE && bytes[1] == 0xFF;
    if ((little || big) && size - *at >= 2) {
        *at += 2;
        return (uint32_t)next[little] << 8 | next[big];
    }
    for (size_t i = 0; next[0] >= 0x80 && i < sizeof known / sizeof known[0]; i++) {
        const size_t length = strlen(known[i].utf8);
        if (size - *at < length || memcmp(next, known[i].utf8, length) != 0) continue;
        *at += length;
        return known[i].character;
    }
    *at += 1;
    return next[0];
}

/* Writes ASCII with '\n' line ends and ' ' as the only blank. False when the bytes are not text. */
static bool decode(const uint8_t *bytes, size_t size, char *text) {
    uint32_t previous = 0;
    for (size_t at = 0; at < size;) {
        const uint32_t character = next_character(bytes, size, &at);
        switch (character) {
        case 0: return false;
        case 0xFEFF: /* byte-order mark */
        case 0x1A: /* end-of-file mark of DOS */ break;
        case 0x2212: /* typographic minus */ *text++ = '-'; break;
        case 0xA0: /* no-break space */
        case '\t': *text++ = ' '; break;
        case '\r': *text++ = '\n'; break;
        case '\n':
            if (previous != '\r') *text++ = '\n';
            break;
        default: *text++ = (char)(character >= ' ' && character < 0x7F ? character : '?');
        }
        previous = character;
    }
    *text = '\0';
    return true;
}

/* ---- Text to fields ---- */

/* Commas separate, unless semicolons do or a blank stands between two values, as in "1,5 2,5". */
static char find_separator(const char *line) {
    bool quoted = false, comma = false, blank_between_values = false;
    char last = ',';
    for (const char *c = line; *c; c++) {
        if (*c == ' ') continue;
        if (!quoted) {
            if (*c == ';') return ';';
            comma |= *c == ',';
            blank_between_values |= *c != ',' && (isdigit(last) || last == '"') && c[-1] == ' ';
        }
        quoted ^= *c == '"';
        last = *c;
    }
    return comma && !blank_between_values ? ',' : ' ';
}

static const char *trim(char *begin, char *end) {
    while (begin < end && (*begin == ' ' || *begin == '"')) begin++;
    while (begin < end && (end[-1] == ' ' || end[-1] == '"')) end--;
    *end = '\0';
    return begin;
}

static row split(char *line) {
    row result = {.separator = find_separator(line)};
    uint32_t seen = 0;
    for (bool more = true; more;) {
        char *end = line;
        for (bool quoted = false; *end && (quoted || *end != result.separator); end++) quoted ^= *end == '"';
        more = *end != '\0';
        const char *field = trim(line, end);
        line = end + 1;
        if (!*field && (seen == 0 || result.separator == ' ')) continue;
        if (seen < MAX_FIELDS) result.fields[seen] = field;
        seen++;
        if (*field) result.count = seen;
    }
    return result;
}

/* ---- Fields to points ---- */

/* Takes either decimal mark. NaN and infinity count as numbers, so that they are refused and not passed over. */
static bool parse_number(const char *field, double *value) {
    char copy[MAX_NUMBER_LENGTH + 1], *end;
    if (snprintf(copy, sizeof copy, "%s", field) > MAX_NUMBER_LENGTH || strpbrk(copy, "xX")) return false;
    char *comma = strchr(copy, ',');
    if (comma) *comma = '.';
    *value = strtod(copy, &end);
    return end != copy && *end == '\0';
}

/* Dates and times are words; "12m" and "(3)" are numbers gone wrong. */
static bool is_word(const char *field) {
    double value;
    if (parse_number(field, &value)) return false;
    const char *after_digits = field + strspn(field, "0123456789");
    if (strspn(after_digits, "-/:") == 1 && after_digits > field && isdigit(after_digits[1])) return true;
    return !isdigit(field[strspn(field, "+-.(['$")]);
}

/* A title or header is mostly words. A line that is mostly numbers is a point, perhaps a damaged one. */
static bool is_heading(const row *line) {
    int words_ahead = 0;
    double value;
    for (uint32_t i = 0; i < line->count && i < MAX_FIELDS; i++) {
        if (*line->fields[i]) words_ahead += is_word(line->fields[i]) ? 1 : -1;
    }
    if (line->count == 1 || words_ahead == 0) return !parse_number(line->fields[0], &value);
    return words_ahead > 0;
}

/* Just above the first point, "n/a 5" is no title but a point with a value missing. */
static bool is_damaged_point(const row *heading, const row *point) {
    if (heading->count != point->count || heading->separator != point->separator) return false;
    double value;
    for (uint32_t i = 0; i < heading->count && i < MAX_FIELDS; i++) {
        if (parse_number(heading->fields[i], &value)) return true;
    }
    return false;
}

static bool is_named(const char *field, char axis) { return tolower(field[0]) == axis && !isalpha(field[1]); }

/* Under "id, x, y" the ids would otherwise pass for a third coordinate. */
static bool names_an_id_column(const row *header) {
    return header->count == 3 && !is_named(header->fields[0], 'z') && is_named(header->fields[1], 'x') &&
           is_named(header->fields[2], 'y');
}

/* "1,234" has two readings; "0,234", "1,23" and "1234,567" have one. */
static bool may_group_thousands(const char *field) {
    const char *digits = field + strspn(field, "+-"), *comma = strchr(digits, ',');
    return comma > digits && comma - digits <= 3 && digits[0] != '0' && strlen(comma) == 4;
}

static bool read_coordinate(reader *in, const char *field, uint32_t column, double *value) {
    if (!*field) return fail(in->file, "line %u: column %u is empty", in->line, column);
    if (!parse_number(field, value))
        return fail(in->file, "line %u: \"%.40s\" in column %u is not a plain number (a # at the start skips a line)",
                    in->line, field, column);
    if (!(fabs(*value) <= (double)SPATIAL_MAX_COORDINATE))
        return fail(in->file, "line %u: \"%.40s\" is not a finite number between -1e18 and 1e18", in->line, field);

    if (strchr(field, '.') && !in->decimal_point_line) in->decimal_point_line = in->line;
    if (strchr(field, ',')) {
        if (!in->decimal_comma_line) in->decimal_comma_line = in->line;
        in->comma_is_decimal |= in->separator == ';' || !may_group_thousands(field);
    }
    if (in->decimal_point_line && in->decimal_comma_line)
        return fail(in->file,
                    "line %u: numbers have both points (line %u) and commas (line %u); use one decimal mark "
                    "and no thousands marks",
                    in->line, in->decimal_point_line, in->decimal_comma_line);
    return true;
}

static bool read_point(reader *in, const row *line) {
    point_file *file = in->file;
    if (!in->first_point_line) {
        in->first_point_line = in->line;
        in->separator = line->separator;
        file->columns = line->count;
    }
    if (line->count > 3)
        return fail(file, "line %u: %u columns, but a point is x y or x y z; remove the others", in->line, line->count);
    for (uint32_t i = 0; i < line->count; i++) {
        if (!read_coordinate(in, line->fields[i], i + 1, &file->points[file->count][i])) return false;
    }
    if (line->count != file->columns)
        return fail(file, "line %u: %u column%s, but line %u has %u", in->line, line->count,
                    line->count == 1 ? "" : "s", in->first_point_line, file->columns);
    if (line->separator != in->separator)
        return fail(file, "line %u: columns are separated by '%c', but on line %u by '%c'", in->line, line->separator,
                    in->first_point_line, in->separator);
    file->count++;
    return true;
}

static bool fail_lone_number(const reader *in) {
    return fail(in->file, "line %u: 1 column, which is neither a point nor the count of the points below",
                in->lone_number_line);
}

static bool read_line(reader *in, char *text) {
    text += strspn(text, " ");
    if (strncmp(text, "//", 2) == 0) return true;
    char *comment = strchr(text, '#');
    const bool spreadsheet_error = comment && isupper(comment[1]) && strpbrk(comment, "/!?"); /* #N/A, #REF! */
    if (comment && !spreadsheet_error) *comment = '\0';

    const row line = split(text);
    if (line.count == 0) return true;
    if (in->first_point_line) return read_point(in, &line);
    if (is_heading(&line)) {
        in->heading = line;
        in->heading_line = in->line;
        in->file->heading_lines++;
        return !names_an_id_column(&line) ||
               fail(in->file, "line %u: the column \"%.40s\" is not a coordinate; remove it", in->line, line.fields[0]);
    }
    if (is_damaged_point(&in->heading, &line)) {
        in->line = in->heading_line;
        return read_point(in, &in->heading); /* names the cause */
    }
    if (line.count > 1) return read_point(in, &line);
    if (in->lone_number_line) return fail_lone_number(in);
    in->lone_number_line = in->line;
    in->file->heading_lines++;
    return parse_number(line.fields[0], &in->lone_number);
}

static bool read_text(char *text, point_file *file) {
    size_t lines = 1;
    for (const char *c = text; *c; c++) lines += *c == '\n';
    if (lines > SPATIAL_MAX_COUNT) return fail(file, "more lines than a grid has room for points");
    file->points = allocate_zeroed(lines, sizeof file->points[0]);

    reader in = {.file = file};
    while (text) {
        char *end = strchr(text, '\n');
        if (end) *end++ = '\0';
        in.line++;
        if (!read_line(&in, text)) return false;
        text = end;
    }
    if (in.lone_number_line && in.lone_number != file->count) return fail_lone_number(&in);
    if (file->count == 0)
        return fail(file, "no points: no line has two or three numbers separated by spaces, tabs, "
                          "commas or semicolons");
    if (in.decimal_comma_line && !in.comma_is_decimal)
        return fail(file, "line %u: the commas may mark decimals or thousands; write 1.234 or 1234 for 1,234",
                    in.decimal_comma_line);
    return true;
}

bool points_parse(const void *bytes, size_t size, point_file *file) {
    memset(file, 0, sizeof *file);
    char *text = allocate_zeroed(size + 1, 1);
    const bool read = decode(bytes, size, text)
                          ? read_text(text, file)
                          : fail(file, "not a text file (it has zero bytes); export the points as CSV or plain text");
    free(text);
    if (read) return true;
    free(file->points);
    file->points = NULL;
    file->count = 0;
    return false;
}

/* Reads to the end, without seeking, so that a pipe works too. */
bool points_read(const char *path, point_file *file) {
    memset(file, 0, sizeof *file);
    FILE *stream = fopen(path, "rb");
    if (!stream) return fail(file, "%s", strerror(errno));
    char *bytes = NULL;
    size_t size = 0, capacity = 0;
    while (size == capacity) {
        char *larger = realloc(bytes, capacity = 2 * capacity + 65536);
        if (!larger) break;
        bytes = larger;
        size += fread(bytes + size, 1, capacity - size, stream);
    }
    const bool read = feof(stream) ? points_parse(bytes, size, file) : fail(file, "%s", strerror(errno));
    fclose(stream);
    free(bytes);
    return read;
}
