-- The files that `neap pack new` writes for each language, by path. @NAME@ stands for the pack's name.

local MANIFEST = [[
return {
  name = "@NAME@",
  version = "0.1.0",
  description = "Slows down whatever moves.",
  depends = {}, -- such as "base >= 1.2", or "extra?" if it can do without

  declare = function(world)
    world:component("Velocity", { x = "f32", y = "f32" })
%s
  end,
}
]]

local KERNEL_SYSTEM = [[
    world:system { name = "@NAME@_drag", kernel = "@NAME@.drag", params = { rate = 0.5 } }]]

local LUA_SYSTEM = [[
    local rate = 0.5
    world:system {
      name = "@NAME@_drag",
      write = { "Velocity" },
      each = function(e, ctx)
        local keep = 1 - rate * ctx.dt
        e.Velocity.x = e.Velocity.x * keep
        e.Velocity.y = e.Velocity.y * keep
      end,
    }]]

local C = [[
#include <neap/kernel.h>

/* What a kernel does for a row must not depend on which other rows share its batch. */
static void drag(const neap_batch *batch) {
    float *restrict vx = batch->columns[0];
    float *restrict vy = batch->columns[1];
    const float keep = (float)(1.0 - batch->params[0] * batch->dt);
    for (uint32_t i = 0; i < batch->count; i++) {
        vx[i] *= keep;
        vy[i] *= keep;
    }
}

static const neap_kernel kernels[] = {
    {.name = "drag",
     .run = drag,
     .columns = (const neap_column[]){{"Velocity.x", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.y", NEAP_F32, NEAP_WRITE},
                                      {0}},
     .params = (const neap_param[]){{"rate", 0.1}, {0}}},
    {0},
};

NEAP_PACK("@NAME@", kernels)
]]

local CPP = [[
#include <neap/kernel.h>

namespace {

// What a kernel does for a row must not depend on which other rows share its batch.
void drag(const neap_batch *batch) {
    auto *__restrict vx = static_cast<float *>(batch->columns[0]);
    auto *__restrict vy = static_cast<float *>(batch->columns[1]);
    const auto keep = static_cast<float>(1.0 - batch->params[0] * batch->dt);
    for (uint32_t i = 0; i < batch->count; i++) {
        vx[i] *= keep;
        vy[i] *= keep;
    }
}

const neap_column drag_columns[] = {
    {"Velocity.x", NEAP_F32, NEAP_WRITE}, {"Velocity.y", NEAP_F32, NEAP_WRITE}, {}};
const neap_param drag_params[] = {{"rate", 0.1}, {}};

const neap_kernel kernels[] = {
    {.name = "drag", .run = drag, .columns = drag_columns, .params = drag_params},
    {},
};

} // namespace

NEAP_PACK("@NAME@", kernels)
]]

local RUST = [[
use neap::Batch;

/// What a kernel does for a row must not depend on which other rows share its batch.
fn drag(batch: &Batch, vx: &mut [f32], vy: &mut [f32], rate: f64) {
    let keep = (1.0 - rate * batch.dt) as f32;
    for (x, y) in vx.iter_mut().zip(vy) {
        *x *= keep;
        *y *= keep;
    }
}

// Each function takes the batch, then the columns, resources and params that are listed here.
neap::pack! {
    "@NAME@",
    drag {
        columns: [write "Velocity.x": f32, write "Velocity.y": f32],
        params: ["rate" = 0.1],
    },
}
]]

local SPEC = [[
---@diagnostic disable: undefined-global, undefined-field
local neap = require "neap"

describe("@NAME@", function()
  it("slows a moving entity", function()
    local world = neap.world { dt = 1 }
    world:pack ".." -- the folder above this file
    local id = world:spawn { Velocity = { x = 8, y = -2 } }
    world:step()
    assert.same({ x = 4, y = -1 }, world:get(id, "Velocity"))
    world:close()
  end)
end)
]]

local function native(ending, source)
  return {
    ["pack.lua"] = MANIFEST:format(KERNEL_SYSTEM),
    ["@NAME@." .. ending] = source,
    ["spec/@NAME@_spec.lua"] = SPEC,
    [".gitignore"] = "*.so\n*.dll\n",
  }
end

---@type table<string, table<string, string>>
return {
  c = native("c", C),
  cpp = native("cpp", CPP),
  rust = native("rs", RUST),
  lua = { ["pack.lua"] = MANIFEST:format(LUA_SYSTEM), ["spec/@NAME@_spec.lua"] = SPEC },
}
