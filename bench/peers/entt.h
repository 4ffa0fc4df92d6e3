/* The work that EnTT is measured on. The harness hands this file to LuaJIT's FFI as it stands, so
 * it has no preprocessor lines. */

typedef struct peer_world peer_world;

typedef struct peer_position {
    float x, y;
} peer_position;

typedef struct peer_velocity {
    float x, y;
} peer_velocity;

typedef struct peer_mind {
    float timer;
    uint32_t seed, mood;
} peer_mind;

typedef struct peer_health {
    int32_t points, most;
    uint8_t state;
} peer_health;

typedef struct peer_combat {
    int32_t power, armour;
} peer_combat;

typedef struct peer_sprite {
    uint32_t stroke;
    uint8_t glyph;
} peer_sprite;

/* An entity's components, with NULL for those that it lacks. */
typedef struct peer_entity {
    const peer_position *Position;
    const peer_velocity *Velocity;
    const peer_mind *Mind;
    const peer_health *Health;
    const peer_combat *Combat;
    const peer_sprite *Sprite;
} peer_entity;

peer_world *peer_open(void);
void peer_close(peer_world *world);
uint32_t peer_spawn(peer_world *world, const peer_entity *components);
void peer_get(peer_world *world, uint32_t entity, peer_entity *components);

/* Makes entities with a Position and a Velocity, one by one. */
void peer_spawn_movers(peer_world *world, uint32_t count);

/* Each of these is one tick. */

void peer_move(peer_world *world, float dt);
void peer_mixed(peer_world *world, float dt);

/* Each mover makes its successor and is destroyed. Returns how many there then are. */
uint32_t peer_replace(peer_world *world);

/* Destroys every mover, and makes `count` new ones. Returns how many there then are. */
uint32_t peer_renew(peer_world *world, uint32_t count);

/* Gives a Combat to each mover whose id has that bit, or takes each away. Both return how many then
 * have one. */
uint32_t peer_arm(peer_world *world, uint32_t bit);
uint32_t peer_disarm(peer_world *world);
