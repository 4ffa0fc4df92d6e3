-- `neap pack new`: writes a small pack to start from.
local files = require "neap.base.files"
local lfs = require "lfs"
local manifest = require "neap.packs.manifest"
local shell = require "neap.base.shell"

local new = {}

local TEMPLATES = {}

TEMPLATES["pack.lua"] = [[
return {
  name = "@NAME@",
  version = "0.1.0",
  description = "Slows down whatever moves.",
  depends = {}, -- such as "base >= 1.2", or "extra?" if it can do without

  declare = function(world)
    world:component("Velocity", { x = "f32", y = "f32" })
    world:system { name = "@NAME@_drag", kernel = "@NAME@.drag", params = { rate = 0.5 } }
  end,
}
]]

TEMPLATES["@NAME@.c"] = [[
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

TEMPLATES["spec/@NAME@_spec.lua"] = [[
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

TEMPLATES[".gitignore"] = "*.so\n"

---@param args { dir: string }
---@return integer code
function new.run(args)
  local folder = args.dir:gsub("(.)/+$", "%1")
  local last = (files.real(folder) or folder):match "[^/]*$"
  local name = last:gsub("[^%w_%-\128-\255]+", "_")
  if not manifest.is_name(name) then
    error(("%q can't name a pack; use up to 127 letters, digits, _ and -"):format(last), 0)
  end
  if manifest.STANDARD[name] then error(('"%s" is a standard pack; pick another name'):format(name), 0) end
  if files.list(folder)[1] then error(("%s is not empty; pick a new folder"):format(folder), 0) end
  for path, template in pairs(TEMPLATES) do
    path = folder .. "/" .. path:gsub("@NAME@", name)
    files.make_folder(files.parent(path))
    if not lfs.attributes(path) then files.write(path, (template:gsub("@NAME@", name))) end
  end
  io.stderr:write(('wrote the pack "%s"; next: neap pack test %s\n'):format(name, shell.quote(folder)))
  if name ~= last then io.stderr:write(("for other packs to depend on it, call its folder %s\n"):format(name)) end
  return 0
end

return new
