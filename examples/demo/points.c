#include "points.h"

#include "common.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#define FAIL(in, ...) (snprintf((in)->file->error, sizeof(in)->file->error, __VA_ARGS__), false)
#define CHOOSE "choose the coordinates by name or number, as in --columns 2,3,4"
#define MEND "; mend the line, put # before it, or " CHOOSE

enum { MAX_COLUMNS = 256 };

typedef struct row {
    const char *field[MAX_COLUMNS];
    uint32_t count, filled, line; /* `filled` leaves out empty fields at the end */
} row;

typedef struct reader {
    point_file *file;
    char *rest, separator; /* 0 until the points begin; ' ' is any run of blanks */
    row wanted, row, header, title;
    bool by_number, bare;       /* bare: neither a header nor --columns chose */
    bool dots, commas, decimal; /* in the coordinates; decimal: some comma cannot mark thousands */
    double stated_count;        /* XYZ and PTS files open with one */
} reader;

/* ---- Lines and columns ---- */

static char *next_line(reader *in) {
    char *text = in->rest, *end = text + strcspn(text, "\r\n\x1A");
    in->rest = end + (*end != 0) + (*end == '\r' && end[1] == '\n');
    in->row.line++;
    *end = 0;
    return text;
}

/* Works in place. False for an unclosed quote or too many columns. */
static bool split(char *text, char separator, row *out) {
    const char ends[] = {separator, separator == ' ' ? '\t' : 0, 0};
    out->count = out->filled = 0;
    for (bool more = true; more;) {
        char *field = text + strspn(text, separator == '\t' ? " " : " \t"), *end = field;
        while (*end == '"' && strchr(end + 1, '"')) end = strchr(end + 1, '"') + 1;
        if (*end == '"' || out->count == MAX_COLUMNS) return false;
        end += strcspn(end, ends);
        more = *end != 0;
        text = end + 1;
        while (end > field && strchr(" \t\"", end[-1])) end--;
        *end = 0;
        out->field[out->count++] = field + strspn(field, "\" ");
        if (*field) out->filled = out->count;
    }
    return true;
}

/* Among "a|b|c", in any case and perhaps with a unit in brackets. */
static bool is_one_of(const char *name, const char *words) {
    size_t length = strcspn(words, "|"), same = 0;
    while (same < length && tolower((uint8_t)words[same]) == tolower((uint8_t)name[same])) same++;
    if (same == length && strchr("([", name[same + strspn(name + same, " ")])) return true;
    return words[length] && is_one_of(name, words + length + 1);
}

static bool find_axes(reader *in, const row *header, const row *names) {
    uint32_t found[3] = {0}, column[3] = {0};
    for (uint32_t i = 0; i < header->filled; i++) {
        for (uint32_t axis = 0; axis < names->count; axis++) {
            const char *name = names->field[axis];
            if (in->by_number ? strtoul(name, NULL, 10) != i + 1 : !is_one_of(header->field[i], name)) continue;
            found[axis]++, column[axis] = i;
            break;
        }
    }
    if (found[0] != 1 || found[1] != 1 || found[2] > 1 || in->wanted.count > 2 + found[2]) return false;
    in->file->axes = 2 + found[2];
    memcpy(in->file->column, column, sizeof column);
    for (int axis = 0; axis < 3 && !in->by_number; axis++)
        snprintf(in->file->name[axis], sizeof in->file->name[axis], "%s", header->field[column[axis]]);
    in->header = *header;
    return true;
}

static bool take_as_header(reader *in, const row *header) {
    static const row plain = {{"x", "y", "z|elevation|elev|altitude"}, 3},
                     survey = {{"easting|east|e", "northing|north|n", "z|elevation|elev|height|h"}, 3};
    if (in->wanted.count) return find_axes(in, header, &in->wanted);
    return find_axes(in, header, &plain) || find_axes(in, header, &survey);
}

/* ---- Tables ---- */

static bool is_coordinate(double value) { return fabs(value) <= 1e17; } /* leaves room to move the origin */

static bool parse_number(const char *field, double *value) {
    char copy[128], *end;
    const bool minus = strncmp(field, "\xE2\x88\x92", 3) == 0; /* the typographic one */
    if (strlen(field) >= sizeof copy || strpbrk(field, "xX")) return false;
    sprintf(copy, minus ? "-%s" : "%s", minus ? field + 3 : field);
    if (strchr(copy, ',')) *strchr(copy, ',') = '.';
    *value = strtod(copy, &end);
    return end != copy && !*end;
}

static uint32_t count_numbers(const row *at, double *last) {
    uint32_t numbers = 0;
    for (uint32_t i = 0; i < at->filled; i++) numbers += parse_number(at->field[i], last);
    return numbers;
}

static bool read_point(reader *in) {
    const row *at = &in->row;
    if (at->filled > in->header.count || at->count < in->header.filled)
        return FAIL(in, "line %u does not have the columns of line %u" MEND, at->line, in->header.line);
    if (is_one_of(at->field[0], "total|sum|mean|average")) return FAIL(in, "line %u is a summary" MEND, at->line);
    for (uint32_t axis = 0; axis < in->file->axes; axis++) {
        const char *field = at->field[in->file->column[axis]], *comma = strchr(field, ',');
        double *value = &in->file->points[in->file->count][axis];
        if (!parse_number(field, value) || !is_coordinate(*value))
            return FAIL(in, "line %u: \"%.40s\" is not a plain number within 1e17" MEND, at->line, field);
        in->dots |= strchr(field, '.') != NULL;
        in->commas |= comma != NULL; /* "1,234" has two readings; "0,234", "1,23" and "1234,567" have one */
        in->decimal |= comma && (strlen(comma) != 4 || fabs(*value) < 1 || fabs(*value) >= 1000);
    }
    return ++in->file->count;
}

/* A title as wide as the points is a header that names no coordinates, or a damaged point. */
static bool read_first_point(reader *in, char separator) {
    in->separator = separator;
    if (in->title.filled == in->row.filled)
        return FAIL(in, "line %u does not name the coordinates once each" MEND, in->title.line);
    if (!in->header.line && !in->wanted.count && in->row.filled <= 3) {
        in->by_number = in->bare = true;
        in->wanted = (row){{"1", "2", "3"}, in->row.count = in->row.filled};
    }
    if (!in->header.line && !(in->by_number && take_as_header(in, &in->row)))
        return FAIL(in, "%u columns, and no header names the coordinates; " CHOOSE, in->row.filled);
    return read_point(in);
}

/* Takes a line above the points, or the first of them. */
static bool read_opening(reader *in, char separator, bool comment) {
    const row *at = &in->row;
    if (!comment && separator == ' ' && is_one_of(at->field[0], "OFF|COFF|NOFF|CNOFF|FIELDS|v"))
        return FAIL(in, "line %u is OFF, PCD or OBJ; save it as PLY, or as a table for --columns", at->line);
    double value = 0;
    const uint32_t numbers = count_numbers(at, &value);
    if (!in->by_number && take_as_header(in, at)) {
        if (!comment) in->separator = separator;
    } else if (!comment) {
        if (numbers > 1) return read_first_point(in, separator);
        if (numbers == at->filled) in->stated_count = value;
        if (numbers || !in->by_number) in->title = *at;
    }
    return ++in->file->skipped_lines;
}

static char find_separator(const char *text) {
    char digit[2];
    if (strpbrk(text, ";\t")) return strchr(text, ';') ? ';' : '\t';
    return strchr(text, ',') && sscanf(text, "%*[-0-9],%*[0-9] %1[-0-9]", digit) != 1 ? ',' : ' '; /* "1,5 2,5" */
}

static bool read_line(reader *in, char *text) {
    char *start = text + strspn(text, " \t");
    const bool error_cell = strspn(start + strcspn(start, " \t,;/!?"), "/!?"); /* as in #N/A and #REF! */
    const bool comment = (*start == '#' && !error_cell) || strncmp(start, "//", 2) == 0;
    if (comment) text = start = strrchr(start, ':') ? strrchr(start, ':') + 1 : start + strspn(start, "#/");
    if (strstr(start, " # ")) *strstr(start, " # ") = 0;
    const bool counts_up = strncmp(&",0,1,2,3,4,5,6,7,8,9"[*text != ','], text, strlen(text)) == 0;
    if (in->row.line == 1 && !comment && counts_up && strlen(text) > 2 && (*text == ',' || strchr(in->rest, '.')))
        return FAIL(in, "line 1 may be pandas' column numbers; write 0.0 in a point, or put # before it and " CHOOSE);
    const char separator = (char)(in->separator ? in->separator : find_separator(start));
    if (!split(text, separator, &in->row) && !comment)
        return FAIL(in, "line %u has an unclosed quote or over %d columns", in->row.line, MAX_COLUMNS);
    if (!in->row.filled) return true;
    if (!in->separator) return read_opening(in, separator, comment);
    return comment ? ++in->file->skipped_lines : read_point(in);
}

static bool read_table(reader *in) {
    point_file *file = in->file;
    size_t lines = 1;
    for (const char *c = in->rest; (c = strpbrk(c, "\r\n\x1A")); c++) lines++;
    file->points = allocate_zeroed(lines, sizeof file->points[0]);
    while (*in->rest)
        if (!read_line(in, next_line(in))) return false;
    if (!file->count) return FAIL(in, "no points: no line has two numbers, split by blanks, commas or semicolons");
    if (in->stated_count != 0 && in->stated_count != file->count)
        return FAIL(in, "the lone %g is neither a point nor the count of the %u below", in->stated_count, file->count);
    if (in->commas && (in->dots || !(in->decimal || in->separator == ';')))
        return FAIL(in, "commas may mark decimals or thousands; write 1.234 or 1234 for 1,234");
    for (uint32_t axis = 0; axis < 3 && in->bare && file->axes == 3 && file->count > 3; axis++) {
        uint32_t run = 1;
        while (run < file->count && file->points[run][axis] == floor(file->points[0][axis]) + run) run++;
        if (run == file->count) return FAIL(in, "column %u counts the rows; " CHOOSE, axis + 1);
    }
    return true;
}

/* ---- PLY ---- */

#ifdef DEMO_ASSIMP
#include <assimp/cimport.h>
#include <assimp/scene.h>

static bool import_ply(reader *in, const char *ply, size_t size) {
    const struct aiScene *scene = aiImportFileFromMemory(ply, (unsigned)size, 0, "ply");
    if (!scene) return FAIL(in, "%s", aiGetErrorString());
    const struct aiMesh *mesh = scene->mMeshes[0];
    in->file->points = allocate_zeroed(in->file->count = mesh->mNumVertices, sizeof in->file->points[0]);
    bool fit = in->file->rounded = true;
    for (uint32_t i = 0; i < mesh->mNumVertices; i++) {
        const double point[3] = {mesh->mVertices[i].x, mesh->mVertices[i].y, mesh->mVertices[i].z};
        for (int axis = 0; axis < 3; axis++) fit &= is_coordinate(in->file->points[i][axis] = point[axis]);
    }
    aiReleaseImport(scene);
    return fit || FAIL(in, "a vertex is not a number within 1e17");
}
#else
#define import_ply(in, ply, size) ((void)(size), FAIL(in, "PLY needs Assimp; install libassimp-dev"))
#endif

typedef struct ply_header {
    const char *format, *type[MAX_COLUMNS];
    row names;
    size_t count, stride;
} ply_header;

static bool read_ply_header(reader *in, ply_header *ply) {
    static const char *const types[] = {"char|uchar|int8|uint8", "short|ushort|int16|uint16",
                                        "float|float32|int|uint|int32|uint32", "double|float64"};
    const char **word = in->row.field;
    for (int elements = 0; *in->rest && !(split(next_line(in), ' ', &in->row) && is_one_of(word[0], "end_header"));) {
        if (in->row.filled < 3) continue;
        if (is_one_of(word[0], "format") && is_one_of(word[1], "ascii|binary_little_endian|binary_big_endian"))
            ply->format = word[1];
        if (is_one_of(word[0], "element") && !elements++ && is_one_of(word[1], "vertex"))
            ply->count = strtoul(word[2], NULL, 10);
        if (!is_one_of(word[0], "property") || elements != 1) continue;
        int kind = 0;
        while (kind < 4 && !is_one_of(word[1], types[kind])) kind++;
        if (kind == 4 || ply->names.filled == MAX_COLUMNS) return FAIL(in, "line %u: unusual property", in->row.line);
        ply->stride += (size_t)1 << kind;
        ply->type[ply->names.filled] = word[1];
        ply->names.field[ply->names.filled++] = word[2];
    }
    if (!ply->count || !ply->format) return FAIL(in, "the PLY header lacks a format, or vertices as its first element");
    return (ply->stride && take_as_header(in, &ply->names)) || FAIL(in, "no vertex properties x and y; " CHOOSE);
}

/* Assimp makes up what a short file lacks, and drops a first byte of 10 unless the header ends in CRLF. So it gets
 * a copy with whole vertices alone, and the chosen properties named x, y and z. */
static bool read_ply(reader *in, const char *end, char *copy) {
    ply_header ply = {0};
    if (!read_ply_header(in, &ply)) return false;
    const bool text = is_one_of(ply.format, "ascii");
    char *out = copy + sprintf(copy, "ply\nformat %.20s 1.0\nelement vertex %zu\n", ply.format, ply.count);
    char name[MAX_COLUMNS] = {0};
    for (uint32_t axis = 0; axis < in->file->axes; axis++) name[in->file->column[axis]] = "xyz"[axis];
    for (uint32_t i = 0; i < ply.names.filled; i++)
        out += sprintf(out, "property %.7s %c\n", text ? "double" : ply.type[i], name[i] ? name[i] : 'q');
    out += sprintf(out, "end_header%s\n", text ? "" : "\r");
    for (size_t i = 0; text && i < ply.count; i++) {
        char *line = next_line(in);
        out += sprintf(out, "%s\n", line);
        if (!split(line, ' ', &in->row) || count_numbers(&in->row, &(double){0}) != ply.names.filled)
            return FAIL(in, "line %u is not a whole vertex", in->row.line);
    }
    if (!text && ply.count > (size_t)(end - in->rest) / ply.stride) return FAIL(in, "the last vertex is cut off");
    if (!text) out = (char *)memcpy(out, in->rest, ply.count * ply.stride) + ply.count * ply.stride;
    return import_ply(in, copy, (size_t)(out - copy));
}

/* ---- Files ---- */

static bool read_bytes(reader *in, char *bytes, size_t size) {
    bytes[size] = 0;
    const bool little = !strncmp(bytes, "\xFF\xFE", 2), utf16 = little || !strncmp(bytes, "\xFE\xFF", 2);
    for (size_t i = 2; utf16 && i + 1 < size; i += 2)
        bytes[i / 2 - 1] = (char)(bytes[i + little] ? '?' : bytes[i + !little]);
    if (utf16) bytes[size = size / 2 - 1] = 0;
    in->rest = bytes + (strncmp(bytes, "\xEF\xBB\xBF", 3) ? 0 : 3);
    if (strncmp(in->rest, "ply", 3) != 0 || !isspace((uint8_t)in->rest[3]))
        return strlen(bytes) == size ? read_table(in) : FAIL(in, "not text or PLY; export the points as CSV");
    char *copy = allocate_zeroed(size + (size_t)32 * MAX_COLUMNS, 1);
    const bool read = read_ply(in, bytes + size, copy);
    free(copy);
    return read;
}

bool points_read(const char *path, const char *columns, point_file *file) {
    *file = (point_file){0};
    reader in = {.file = file, .by_number = columns && !columns[strspn(columns, "0123456789, ")]};
    char wanted[256], *bytes = NULL;
    if (columns && !(snprintf(wanted, sizeof wanted, "%s", columns) && split(wanted, ',', &in.wanted) &&
                     in.wanted.filled >= 2 && in.wanted.count <= 3))
        return FAIL(&in, "--columns takes two or three names, or numbers from 1");
    FILE *stream = fopen(path, "rb");
    if (!stream) return FAIL(&in, "%s", strerror(errno));
    size_t size = 0;
    for (size_t capacity = 0; size == capacity;) { /* without seeking, so that a pipe works too */
        char *larger = realloc(bytes, capacity = 2 * capacity + 65536);
        if (!larger) break;
        bytes = larger;
        size += fread(bytes + size, 1, capacity - size, stream);
    }
    const bool read = bytes && feof(stream) ? read_bytes(&in, bytes, size) : FAIL(&in, "%s", strerror(errno));
    fclose(stream);
    free(bytes);
    return read;
}
