/* The scenes in EnTT: owning groups for loops, storages held for lookups, and plain views where
 * entities come and go. */
#include "../native/scene_rules.h"

#include <entt/entity/registry.hpp>
#include <utility>
#include <vector>

extern "C" {
#include "../native/scenes.h"
}

namespace {

struct Position {
    float x, y;
};
struct Velocity {
    float x, y;
};
struct Result {
    float x, y;
};
struct Unit {
    uint32_t kind;
    float x, y;
};
struct Health {
    float points;
};
struct Link {
    entt::entity id;
};
struct Draw {
    uint32_t n;
};
template <size_t> struct Tag {};

template <size_t... N>
void tag(entt::registry &registry, entt::entity entity, uint32_t mix, std::index_sequence<N...>) {
    ((mix >> N & 1 ? registry.emplace<Tag<N>>(entity) : void()), ...);
}

void move(Position &p, const Velocity &v) {
    p.x += v.x * SCENE_DT;
    p.y += v.y * SCENE_DT;
}

void steer(entt::registry &registry) {
    const auto units = registry.group<Position, Velocity, Unit, Health>();
    units.each([](const Position &p, Velocity &v, const Unit &u, const Health &) {
        scene_steer(&v.x, &v.y, u.x - p.x, u.y - p.y, u.kind);
    });
    units.each([](Position &p, const Velocity &v, const Unit &, const Health &) { move(p, v); });
    units.each([](const Position &, const Velocity &, const Unit &u, Health &h) {
        h.points = scene_heal(h.points, u.kind);
    });
}

void aim(entt::registry &registry) {
    const auto &positions = registry.storage<Position>();
    registry.group<Link, Result>().each([&](const Link &other, Result &result) {
        if (!positions.contains(other.id)) return;
        const Position &p = positions.get(other.id);
        result = {p.x, p.y};
    });
}

void damage(entt::registry &registry) {
    auto &healths = registry.storage<Health>();
    registry.view<const Link>().each([&](const Link &other) {
        if (healths.contains(other.id)) healths.get(other.id).points -= 1;
    });
}

void ignite(entt::registry &registry, uint32_t tick) {
    auto &burning = registry.storage<Health>();
    burning.clear();
    registry.view<const Draw>().each([&](entt::entity entity, const Draw &draw) {
        if (scene_ignites(draw.n, tick)) burning.emplace(entity, 3.0F);
    });
}

/* A view allows both calls while it is iterated, and doesn't visit the new entities. */
void replace(entt::registry &registry) {
    registry.view<const Position, const Velocity>().each(
        [&](entt::entity old, const Position &p, const Velocity &v) {
            const entt::entity entity = registry.create();
            registry.emplace<Position>(entity, p.x + v.x, p.y + v.y);
            registry.emplace<Velocity>(entity, v.x, v.y);
            registry.destroy(old);
        });
}

/* The group was sorted once, parents first. */
void descend(entt::registry &registry) {
    const auto &results = registry.storage<Result>();
    registry.group<Position, Link, Result>().each(
        [&](const Position &p, const Link &parent, Result &result) {
            const Result above = parent.id == entt::null ? Result{} : results.get(parent.id);
            result = {above.x + p.x, above.y + p.y};
        });
}

} // namespace

struct scene {
    scene_work work;
    uint32_t tick;
    entt::registry registry;
};

scene *scene_open(scene_work work, uint32_t count, const uint32_t *draws) {
    scene *s = new scene{work, 0, {}};
    entt::registry &registry = s->registry;
    std::vector<entt::entity> ids(count);
    registry.create(ids.begin(), ids.end());
    for (uint32_t i = 0; i < count; i++) {
        const entt::entity id = ids[i];
        const uint32_t draw = draws[i];
        registry.emplace<Position>(id, scene_x(draw), scene_y(draw));
        registry.emplace<Velocity>(id, 1.0F, 2.0F);
        if (work == SCENE_ARCHETYPES)
            tag(registry, id, i / (count / SCENE_MIXES), std::make_index_sequence<SCENE_TAGS>{});
        if (work == SCENE_STEER)
            registry.emplace<Unit>(id, draw % SCENE_KINDS, scene_goal(draw), scene_goal(draw));
        if (work == SCENE_STEER || work == SCENE_DAMAGE) registry.emplace<Health>(id, 10.0F);
        if (work == SCENE_READ || work == SCENE_DAMAGE) registry.emplace<Link>(id, ids[draw]);
        if (work == SCENE_READ || work == SCENE_TREES) registry.emplace<Result>(id);
        if (work == SCENE_GAIN) registry.emplace<Draw>(id, draw);
        if (work == SCENE_TREES)
            registry.emplace<Link>(id, i % SCENE_TREE ? ids[scene_parent(i)] : entt::null);
    }
    if (work == SCENE_TREES) registry.group<Position, Link, Result>().sort(std::less<>{});
    return s;
}

void scene_close(scene *s) {
    delete s;
}

void scene_tick(scene *s) {
    s->tick++;
    switch (s->work) {
    case SCENE_MOVE:
    case SCENE_ARCHETYPES:
        s->registry.group<Position, Velocity>().each([](auto &p, auto &v) { move(p, v); });
        break;
    case SCENE_STEER: steer(s->registry); break;
    case SCENE_READ: aim(s->registry); break;
    case SCENE_DAMAGE: damage(s->registry); break;
    case SCENE_GAIN: ignite(s->registry, s->tick); break;
    case SCENE_SUCCESSOR: replace(s->registry); break;
    case SCENE_TREES: descend(s->registry); break;
    }
}

double scene_sum(scene *s) {
    double sum = 0;
    if (s->work == SCENE_DAMAGE || s->work == SCENE_GAIN)
        s->registry.view<Health>().each([&](const Health &h) { sum += h.points; });
    else if (s->work == SCENE_READ || s->work == SCENE_TREES)
        s->registry.view<Result>().each([&](const Result &r) { sum += r.x; });
    else
        s->registry.view<Position>().each([&](const Position &p) { sum += p.x; });
    return sum;
}
