/* Prints the C layouts that the Lua and C# tests hold their own to: a name, an offset and a size on each line. */
#include "spatial.h"

#include <stdio.h>

#define STRUCT(type) printf("%s 0 %zu\n", #type, sizeof(type))
#define FIELD(type, field) printf("%s.%s %zu %zu\n", #type, #field, offsetof(type, field), sizeof((type){0}.field))

int main(void) {
    STRUCT(spatial_allocator);
    FIELD(spatial_allocator, allocate);
    FIELD(spatial_allocator, release);
    FIELD(spatial_allocator, user);

    STRUCT(spatial_vectors);
    FIELD(spatial_vectors, x);
    FIELD(spatial_vectors, y);
    FIELD(spatial_vectors, z);
    FIELD(spatial_vectors, stride);

    STRUCT(spatial_floats);
    FIELD(spatial_floats, data);
    FIELD(spatial_floats, stride);

    STRUCT(spatial_uints);
    FIELD(spatial_uints, data);
    FIELD(spatial_uints, stride);

    STRUCT(spatial_desc);
    FIELD(spatial_desc, cell_size);
    FIELD(spatial_desc, backend);
    FIELD(spatial_desc, allocator);
    FIELD(spatial_desc, reserved);
    FIELD(spatial_desc, period);

    STRUCT(spatial_entity);
    FIELD(spatial_entity, position);
    FIELD(spatial_entity, body_radius);
    FIELD(spatial_entity, layers);

    STRUCT(spatial_entities);
    FIELD(spatial_entities, count);
    FIELD(spatial_entities, position);
    FIELD(spatial_entities, id);
    FIELD(spatial_entities, body_radius);
    FIELD(spatial_entities, layers);
    FIELD(spatial_entities, reserved);

    STRUCT(spatial_hits);
    FIELD(spatial_hits, ids);
    FIELD(spatial_hits, capacity);
    FIELD(spatial_hits, distances);
    FIELD(spatial_hits, count);
    FIELD(spatial_hits, total);

    STRUCT(spatial_match);
    FIELD(spatial_match, id);
    FIELD(spatial_match, distance);
    FIELD(spatial_match, surface_distance);

    STRUCT(spatial_query);
    FIELD(spatial_query, position);
    FIELD(spatial_query, radius);
    FIELD(spatial_query, heading);
    FIELD(spatial_query, fov_degrees);
    FIELD(spatial_query, body_radius);
    FIELD(spatial_query, layers);
    FIELD(spatial_query, exclude);
    FIELD(spatial_query, flags);
    FIELD(spatial_query, score);
    FIELD(spatial_query, score_user);
    FIELD(spatial_query, reserved);

    STRUCT(spatial_askers);
    FIELD(spatial_askers, count);
    FIELD(spatial_askers, position);
    FIELD(spatial_askers, heading);
    FIELD(spatial_askers, radius);
    FIELD(spatial_askers, body_radius);
    FIELD(spatial_askers, layers);
    FIELD(spatial_askers, exclude);
    FIELD(spatial_askers, reserved);

    STRUCT(spatial_batch_desc);
    FIELD(spatial_batch_desc, allocator);
    FIELD(spatial_batch_desc, max_list_ids);
    FIELD(spatial_batch_desc, reserved);

    return 0;
}
