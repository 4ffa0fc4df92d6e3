#include "host/bridge_subscriptions.h"

#include "host/vm.h"
#include "storage/sparse.h"

void neap_bridge_forget_events(neap_bridge *bridge) {
    events_forget_shown(&bridge->world->structure);
}

bool neap_bridge_check_shown(neap_bridge *bridge, int32_t event, bool of_tick) {
    return events_check_shown(vm_schema(vm_of(bridge), event)->queue, of_tick,
                              &world_store(bridge->world)->error);
}

bool neap_bridge_shown_event(neap_bridge *bridge, int32_t event, bool of_tick, double index,
                             double *numbers) {
    const schema *schema = vm_schema(vm_of(bridge), event);
    const uint8_t *record = events_shown(schema->queue, of_tick, (uint64_t)index);
    if (record) vm_record_numbers(schema, record, numbers);
    return record != NULL;
}

void neap_bridge_read_resource(neap_bridge *bridge, int32_t resource, double *numbers) {
    const schema *schema = vm_schema(vm_of(bridge), resource);
    vm_record_numbers(schema, schema->value, numbers);
}

/* Declared writes are counted for it as they are for a component that an index holds. */
double neap_bridge_component_version(neap_bridge *bridge, int32_t component) {
    store *store = world_store(bridge->world);
    schema *schema = vm_schema(vm_of(bridge), component);
    store->indexing = schema->indexed = true;
    return (double)(store->rows_version + schema->writes +
                    (schema->sparse ? schema->sparse->version : 0));
}
