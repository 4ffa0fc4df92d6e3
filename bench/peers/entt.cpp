/* EnTT at its best on each job: an owning group for a loop that has its components to itself, a
 * partly owning one where another group has taken some, and plain views where entities come and go,
 * since groups make that dearer. */
#include "../native/mixed.h"

#include <entt/entity/registry.hpp>

extern "C" {
#include "entt.h"
}

struct peer_world {
    entt::registry registry;
};

peer_world *peer_open() {
    return new peer_world;
}

void peer_close(peer_world *world) {
    delete world;
}

uint32_t peer_spawn(peer_world *world, const peer_entity *components) {
    const entt::entity entity = world->registry.create();
    const auto give = [&](const auto *value) {
        if (value) world->registry.emplace<std::decay_t<decltype(*value)>>(entity, *value);
    };
    give(components->Position);
    give(components->Velocity);
    give(components->Mind);
    give(components->Health);
    give(components->Combat);
    give(components->Sprite);
    return entt::to_integral(entity);
}

void peer_get(peer_world *world, uint32_t entity, peer_entity *components) {
    *components =
        std::apply([](auto *...found) { return peer_entity{found...}; },
                   world->registry.try_get<peer_position, peer_velocity, peer_mind, peer_health,
                                           peer_combat, peer_sprite>(entt::entity{entity}));
}

void peer_spawn_movers(peer_world *world, uint32_t count) {
    entt::registry &registry = world->registry;
    for (uint32_t i = 0; i < count; i++) {
        const entt::entity entity = registry.create();
        registry.emplace<peer_position>(entity, 0.0F, 0.0F);
        registry.emplace<peer_velocity>(entity, 1.0F, 2.0F);
    }
}

void peer_move(peer_world *world, float dt) {
    world->registry.group<peer_position, peer_velocity>().each(
        [dt](peer_position &p, const peer_velocity &v) { mixed_move(&p.x, &p.y, v.x, v.y, dt); });
}

void peer_mixed(peer_world *world, float dt) {
    entt::registry &registry = world->registry;
    peer_move(world, dt);
    registry.view<peer_mind>().each(
        [dt](peer_mind &m) { mixed_think(&m.timer, &m.seed, &m.mood, dt); });
    registry.group<peer_mind>(entt::get<peer_position, peer_velocity>)
        .each([dt](const peer_mind &m, const peer_position &p, peer_velocity &v) {
            mixed_steer(&v.x, &v.y, p.x, p.y, m.mood, dt);
        });
    registry.group<peer_health, peer_combat>().each(
        [](peer_health &h, const peer_combat &c) { mixed_hurt(&h.points, c.power, c.armour); });
    registry.view<peer_health>().each(
        [](peer_health &h) { mixed_heal(&h.points, &h.state, h.most); });
    registry.view<peer_sprite, const peer_health>().each([](peer_sprite &s, const peer_health &h) {
        mixed_dress(&s.glyph, h.state, h.points, h.most);
    });
    registry.group<peer_sprite>(entt::get<peer_position>)
        .each([](peer_sprite &s, const peer_position &p) {
            mixed_draw(&s.stroke, s.glyph, p.x, p.y);
        });
}

/* A view allows both calls while it is iterated, and doesn't visit the new entities. */
uint32_t peer_replace(peer_world *world) {
    entt::registry &registry = world->registry;
    registry.view<const peer_position, const peer_velocity>().each(
        [&registry](entt::entity old, const peer_position &p, const peer_velocity &v) {
            const entt::entity entity = registry.create();
            registry.emplace<peer_position>(entity, p.x + v.x, p.y + v.y);
            registry.emplace<peer_velocity>(entity, v.x, v.y);
            registry.destroy(old);
        });
    return static_cast<uint32_t>(registry.view<peer_position>().size());
}

uint32_t peer_renew(peer_world *world, uint32_t count) {
    entt::registry &registry = world->registry;
    for (const entt::entity entity : registry.view<peer_position>()) registry.destroy(entity);
    for (uint32_t i = 0; i < count; i++) {
        const entt::entity entity = registry.create();
        registry.emplace<peer_position>(entity, static_cast<float>(i), 0.0F);
        registry.emplace<peer_velocity>(entity, 1.0F, 0.0F);
    }
    return static_cast<uint32_t>(registry.view<peer_position>().size());
}

uint32_t peer_arm(peer_world *world, uint32_t bit) {
    entt::registry &registry = world->registry;
    for (const entt::entity entity : registry.view<peer_position>())
        if (entt::to_integral(entity) >> bit & 1) registry.emplace<peer_combat>(entity, 3, 1);
    return static_cast<uint32_t>(registry.view<peer_combat>().size());
}

uint32_t peer_disarm(peer_world *world) {
    entt::registry &registry = world->registry;
    for (const entt::entity entity : registry.view<peer_combat>())
        registry.remove<peer_combat>(entity);
    return static_cast<uint32_t>(registry.view<peer_combat>().size());
}
