#include "kernel/output.h"

#include "os/terminal.h"

bool output_print(context *context, uint32_t row, const char *text, size_t length) {
    command_range *range = context->range;
    if (range == context->run->commands.ranges.items) {
        terminal_print(text, length);
        return true;
    }
    stream *output = &context->buffer.output;
    const command print = {.row = context->slice.first + row, .entity = length};
    if (!stream_push(context->scratch.memory, output, print, text, length))
        return FAIL_MEMORY(&context->error);
    if (!range->output.end) range->output.begin = output->commands.count - 1;
    range->output.end = output->commands.count;
    return true;
}

void output_flush(const run *run) {
    const uint32_t last_row = run_failed_row(run) == NO_FAILURE ? UINT32_MAX : run->reported_row;
    VECTOR_EACH (range, &run->commands.ranges)
        for (size_t at = range->output.begin; at < range->output.end; at++) {
            const stream *output = &range->buffer->output;
            const command *print = &output->commands.items[at];
            if (print->row <= last_row)
                terminal_print((const char *)output->values.items + print->data, print->entity);
        }
    VECTOR_EACH (range, &run->commands.ranges)
        if (range->output.end)
            range->buffer->output.commands.count = range->buffer->output.values.count = 0;
}
