#include "structure/publish.h"

#include "structure/structure.h"

enum {
    EVENT_GRAIN = 4096,
    MOST_ALIKE = 512 /* events written at once, so that their records stay in the nearest cache */
};

/* Consecutive events of one bundle in a command range. */
typedef struct event_group {
    const bundle *bundle;
    const command *commands;
    const uint8_t *values;
    size_t count;
} event_group;

/* The group that starts at the buffer's event number `at`. */
static inline event_group group_at(const structure *structure, const command_range *range,
                                   size_t at) {
    const command *first = range->buffer->events.commands.items + at;
    const size_t left = range->events.end - at, most = left < MOST_ALIKE ? left : MOST_ALIKE;
    size_t count = range->has_summary && range->summary.event_key != KEY_MIXED ? most : 1;
    while (count < most && first[count].bundle == first->bundle) count++;
    return (event_group){structure->bundles.items[first->bundle], first,
                         range->buffer->events.values.items, count};
}

static inline void write_member(event_group group, const member *member, uint8_t *records,
                                size_t size) {
    const size_t step = member->field->schema->size;
    const uint8_t *values = group.values + member->offset;
    records += member->field->offset;
    for (size_t i = 0; i < group.count; i++)
        memcpy(records + i * step, values + group.commands[i].data, size);
}

static void write_records(event_group group, uint8_t *records) {
    const bundle *bundle = group.bundle;
    values_fill(records, bundle->schemas[0]->defaults, bundle->schemas[0]->size, group.count);
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
        FOR_SIZE(m->size, write_member, group, m, records);
}

static void take_back(const structure *structure, const command_queue *commands, size_t count) {
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->events.begin; count && at < range->events.end; at++, count--) {
            const command *emit = &range->buffer->events.commands.items[at];
            const schema *event = structure->bundles.items[emit->bundle]->schemas[0];
            event->queue->end--;
            event->queue->records.count -= event->size;
        }
}

static bool publish_serially(structure *structure, const command_queue *commands) {
    size_t published = 0;
    VECTOR_EACH (range, &commands->ranges)
        for (size_t at = range->events.begin; at < range->events.end;) {
            const event_group group = group_at(structure, range, at);
            schema *event = group.bundle->schemas[0];
            event_queue *queue = events_queue(structure, event);
            if (!queue || !events_reserve(structure, queue, group.count)) {
                take_back(structure, commands, published);
                return FAIL_MEMORY(&structure->store.error);
            }
            write_records(group, events_extend(queue, group.count));
            at += group.count;
            published += group.count;
        }
    return true;
}

typedef struct publish_job {
    const structure *structure;
    const command_queue *commands;
    /* A row for each part. It has the part's count of events for each queue, and then of those that
     * have no queue yet. Before the events are written, each count becomes the first one's number.
     */
    uint64_t *numbers;
    size_t row_size;
} publish_job;

static void count_events(void *user, uint32_t part, size_t begin, size_t end) {
    const publish_job *job = user;
    uint64_t *counts = job->numbers + part * job->row_size;
    memset(counts, 0, sizeof *counts * job->row_size);
    for (; begin < end; begin++) {
        const command_range *range = &job->commands->ranges.items[begin];
        for (size_t at = range->events.begin; at < range->events.end;) {
            const event_group group = group_at(job->structure, range, at);
            const event_queue *queue = group.bundle->schemas[0]->queue;
            counts[queue ? queue->position : job->structure->queues.count] += group.count;
            at += group.count;
        }
    }
}

static void write_events(void *user, uint32_t part, size_t begin, size_t end) {
    const publish_job *job = user;
    uint64_t *numbers = job->numbers + part * job->row_size;
    for (; begin < end; begin++) {
        const command_range *range = &job->commands->ranges.items[begin];
        for (size_t at = range->events.begin; at < range->events.end;) {
            const event_group group = group_at(job->structure, range, at);
            const event_queue *queue = group.bundle->schemas[0]->queue;
            write_records(group, events_record(queue, numbers[queue->position]));
            numbers[queue->position] += group.count;
            at += group.count;
        }
    }
}

static uint64_t count_for_queue(const publish_job *job, uint32_t parts, size_t position) {
    uint64_t count = 0;
    for (uint32_t part = 0; part < parts; part++)
        count += job->numbers[part * job->row_size + position];
    return count;
}

/* False, with nothing published, if an event has no queue yet or memory runs out. */
static bool publish_in_parallel(structure *structure, const command_queue *commands,
                                uint32_t parts) {
    pool *pool = &structure->store.pool;
    const size_t queues = structure->queues.count;
    publish_job job = {structure, commands, NULL,
                       round_up(queues + 1, CACHE_LINE / sizeof(uint64_t))};
    job.numbers = arena_lines(&structure->scratch, sizeof(uint64_t) * job.row_size * parts);
    if (!job.numbers) return false;
    for (size_t i = 0; i < queues; i++) structure->queues.items[i]->position = i;
    parallel_for(pool, commands->ranges.count, parts, count_events, &job);
    if (count_for_queue(&job, parts, queues)) return false;
    for (size_t i = 0; i < queues; i++)
        if (!events_reserve(structure, structure->queues.items[i], count_for_queue(&job, parts, i)))
            return false;
    VECTOR_EACH (queue, &structure->queues)
        for (uint32_t part = 0; part < parts; part++) {
            uint64_t *number = &job.numbers[part * job.row_size + (*queue)->position];
            const uint64_t count = *number;
            *number = (*queue)->end;
            if (count) events_extend(*queue, count);
        }
    parallel_for(pool, commands->ranges.count, parts, write_events, &job);
    return true;
}

bool publish_events(structure *structure, const command_queue *commands) {
    size_t count = 0;
    VECTOR_EACH (range, &commands->ranges) count += range->events.end - range->events.begin;
    if (!count) return true;
    const uint32_t parts =
        commands->ranges.count > 1 ? parallel_parts(&structure->store.pool, count, EVENT_GRAIN) : 1;
    os_mutex_lock(&structure->bundle_lock);
    bool published = parts > 1 && publish_in_parallel(structure, commands, parts);
    if (parts > 1) structure_end_scratch(structure, published);
    published = published || publish_serially(structure, commands);
    os_mutex_unlock(&structure->bundle_lock);
    return published;
}
