/* The scenes of groups/rows.lua, as each of Neap's rivals provides them: native/scenes.c with no
 * engine, and peers/entt_scenes.cpp. The group hands this file to LuaJIT's FFI as it stands, so it
 * has no preprocessor lines. scene_rules.h has what happens to each entity. */

typedef enum scene_work {
    SCENE_MOVE,
    SCENE_ARCHETYPES,
    SCENE_STEER,
    SCENE_READ,
    SCENE_DAMAGE,
    SCENE_GAIN,
    SCENE_SUCCESSOR,
    SCENE_TREES,
} scene_work;

typedef struct scene scene;

/* Entity `i` starts from `draws[i]`, a random number below `count`. */
scene *scene_open(scene_work work, uint32_t count, const uint32_t *draws);
void scene_tick(scene *scene);
void scene_close(scene *scene);

/* The sum of the field that the work changes, by which the sides are seen to do the same. */
double scene_sum(scene *scene);
