/* Annotations: the markers, spans and counters that programs record through instr.h. */
#ifndef INSTR_SCHEMA_ANALYSIS_CALLS_ANNOTATIONS_H
#define INSTR_SCHEMA_ANALYSIS_CALLS_ANNOTATIONS_H

#include "schema/analysis/base/events.h"

struct annotation {
    enum event_kind kind; /* has the property EVENT_IS_ANNOTATION */
    const char *name;     /* or a marker's text; valid during the visit */
    double value;
    uint64_t time_ns;
    struct thread *thread;
    struct function *function; /* the innermost traced call, or null */
    bool selected;             /* passes the function and depth filters of the scope */
};

/* Returns false to stop. */
typedef bool annotation_visitor(const struct annotation *annotation, void *data);

struct annotation_filter {
    struct window window;     /* replaces the selection's */
    uint64_t kinds;           /* a set of EVENT_BIT */
    const char *name_pattern; /* with * and ? as wildcards; null for all names */
};

/* Visits the annotations that pass `filter`, in time order. Returns false if the selected threads
 * recorded none of those kinds. */
bool for_each_annotation(struct scope scope, struct annotation_filter filter,
                         annotation_visitor *visit, void *data);

#endif
