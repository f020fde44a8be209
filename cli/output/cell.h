/* The values in tables, and their formats in a terminal, in JSON and in CSV. */
#ifndef INSTR_CLI_OUTPUT_CELL_H
#define INSTR_CLI_OUTPUT_CELL_H

#include <glib.h>
#include <stdint.h>

enum cell_type {
    /* Given as `text`. */
    CELL_TEXT,
    CELL_NAME, /* of a function */
    CELL_PATH, /* `line` follows it in a table */
    CELL_JSON, /* goes into JSON as it is, so give plain text in other formats */
    /* Given as `real`. */
    CELL_REAL,
    CELL_PERCENT,
    /* Given as `number`, and sorted in descending order by default. */
    CELL_COUNT,
    CELL_DURATION, /* ns */
    CELL_BYTES,
    CELL_FLAG,
    /* Given as `number`, and sorted in ascending order by default. */
    CELL_ID,
    CELL_ADDRESS, /* a hexadecimal string in JSON */
    CELL_TIME,    /* Unix ns; in a table, seconds since its origin */
    CELL_DATE,    /* Unix ns; in a table, local time */
};

/* Zero is an absent value: null in JSON, and blank elsewhere. */
struct cell {
    union {
        int64_t number;
        double real;
        const char *text;
    };
    union {
        uint32_t indent; /* levels, in a table */
        uint32_t line;   /* of a CELL_PATH */
    };
    bool present;
    bool is_estimate;          /* a table shows it after a '~' */
    bool has_estimated_states; /* also shown so, but the cause is not untimed calls */
};

static inline struct cell make_optional_cell(bool present, int64_t number)
{
    return (struct cell){.number = number, .present = present};
}

static inline struct cell make_number_cell(int64_t number)
{
    return make_optional_cell(true, number);
}

/* The cell is absent if `number` is 0. */
static inline struct cell make_nonzero_cell(int64_t number)
{
    return make_optional_cell(number, number);
}

static inline struct cell mark_estimate(struct cell cell, bool is_estimate)
{
    cell.is_estimate = cell.present && is_estimate;
    return cell;
}

/* A present cell, which is marked if `is_estimate`. */
static inline struct cell make_estimate_cell(int64_t number, bool is_estimate)
{
    return mark_estimate(make_number_cell(number), is_estimate);
}

static inline struct cell make_real_cell(double real)
{
    return (struct cell){.real = real, .present = true};
}

/* Absent if `whole` is 0. */
static inline struct cell make_percent_cell(double part, double whole)
{
    return whole ? make_real_cell(100 * part / whole) : (struct cell){0};
}

/* A cell of text or of a location is absent if its string is null. */
static inline struct cell make_indented_cell(const char *text, uint32_t indent)
{
    return (struct cell){.text = text, .indent = indent, .present = text};
}

static inline struct cell make_text_cell(const char *text)
{
    return make_indented_cell(text, 0);
}

static inline struct cell make_location_cell(const char *file, uint32_t line)
{
    return (struct cell){.text = file, .line = line, .present = file};
}

static inline bool cell_is_text(enum cell_type type)
{
    return type <= CELL_JSON;
}

/* The value of a cell that is not text. */
double cell_to_double(enum cell_type type, struct cell cell);
/* Compares two present cells, for ascending order. */
int cell_compare(enum cell_type type, struct cell a, struct cell b);

void cell_append_formatted(GString *out, enum cell_type type, struct cell cell, uint64_t origin_ns);
void cell_append_json(GString *out, enum cell_type type, struct cell cell);
void cell_append_csv(GString *out, enum cell_type type, struct cell cell);

/* Formats `number` as in a table, for use in a message. The caller frees the result. */
char *format_number(enum cell_type type, int64_t number);
/* As format_number, with the mark of an estimate if `is_estimate`. */
char *format_estimate(enum cell_type type, int64_t number, bool is_estimate);

#endif
