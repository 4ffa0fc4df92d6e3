local support = require "spec.support"

local FROZEN = "spec/fixtures/abi1"

-- Arrays of these are walked with no recorded size, so they can't even grow.
local FIXED = { neap_column = true, neap_param = true, neap_bundle = true }

local function words(path) return (support.read(path):gsub("/%*.-%*/", " "):gsub("\\\n", " "):gsub("%s+", " ")) end

---What the frozen header promised and `today` doesn't keep.
local function broken(frozen, today)
  local missing = {}
  local function need(text, after)
    if not today:find(text:gsub("%p", "%%%0") .. (after or "")) then missing[#missing + 1] = text end
  end
  for name, body in frozen:gmatch "typedef struct ([%w_]+) (%b{})" do
    need(("typedef struct %s %s"):format(name, FIXED[name] and body or body:sub(1, -2)))
  end
  for constant in frozen:gmatch "NEAP_[%u%d_]+ = %d+" do
    need(constant, "%D")
  end
  for alias in frozen:gmatch "typedef [%w_]+ [%w_]+;" do
    need(alias)
  end
  for call in frozen:gmatch "static inline [^{]*%b{}" do
    -- neap_random also knows of cells. The builds below check that it gives an entity the numbers that it did.
    need(call:match "^static inline double neap_random%b()" or call)
  end
  return missing
end

describe("ABI 1", function()
  after_each(support.cleanup)

  local frozen, today = words(FROZEN .. "/neap/kernel.h"), words "engine/include/neap/kernel.h"

  it(
    "keeps its structs, constants and calls in today's kernel.h",
    function() assert.same({}, broken(frozen, today)) end
  )

  it("is broken by a changed constant or member, but not by a new one at the end", function()
    local function changed(old, new) return #broken(frozen, (frozen:gsub(old, new))) end
    assert.equal(1, changed("NEAP_F32 = 1", "NEAP_F32 = 14"))
    assert.equal(1, changed("double dt;", "float dt;"))
    assert.equal(1, changed("double dt;", "double dt; int extra;"))
    assert.equal(1, changed("} neap_column;", "int extra; } neap_column;"))
    assert.equal(0, changed("} neap_kernel;", "int extra; } neap_kernel;"))
  end)

  local function build(compiler, standard, include)
    local library = support.folder() .. "/frozen" .. support.LIBRARY
    local line = '"$0" -std=$1 -x $2 -Wall -Wextra -pedantic -Werror -shared -fPIC -I "$3" "$4" -o "$5"'
    local language = standard:match "^[c+]+"
    local code, _, problems =
      support.execute { "sh", "-c", line, compiler, standard, language, include, FROZEN .. "/frozen.c", library }
    assert.equal(0, code, problems)
    return library
  end

  local function breeding(library, body)
    return function(world)
      world:pack(library)
      world:component("Parent", { age = "f64", friend = "entity" })
      world:component("Gift", { size = "f32" })
      world:component("Child", { mark = "u8", luck = "f64" })
      world:resource("Era", { bonus = { "f32", default = 0.5 } })
      world:resource("Total", { age = "f64" })
      world:component("Wisdom", { n = "f64" })
      world:task(
        "ponder",
        { input = { age = "f64" }, result = "Wisdom", run = function(given) return { n = given.age } end }
      )
      world:spawn { Parent = { friend = world:spawn { Gift = { size = 100 } } } }
      world:spawn_many(300, { Parent = { age = 1 } })
      world:system(body or { name = "breed", kernel = "frozen.breed", params = { pace = 3 } })
    end
  end

  local IN_LUA = {
    name = "breed",
    write = { "Parent" },
    read = { "Era" },
    lookup = { "Gift" },
    reduce = { ["Total.age"] = "sum" },
    each = function(e, ctx)
      local gift = ctx:get(e.Parent.friend, "Gift")
      e.Parent.age = e.Parent.age + (3 * ctx.dt + ctx.res.Era.bonus) + (gift and gift.size or 0)
      ctx:reduce("Total.age", e.Parent.age)
      ctx:spawn { Child = { mark = ctx.tick, luck = ctx:random() } }
      local handle = ctx:submit("ponder", { age = e.Parent.age }, { entity = e.id, ticks = 1 })
      if gift then ctx:cancel(handle) end
      if gift then ctx:despawn(e.Parent.friend) end
    end,
  }

  local function assert_works(library)
    local expected = support.world()
    expected:use(breeding(library, IN_LUA)):step(2)
    assert.same({ 602, 300 }, { expected:count { with = { "Child" } }, expected:count { with = { "Wisdom" } } })
    assert.equal(expected:hash(), (support.deterministic(breeding(library), 2)))
  end

  it("runs a pack built against the frozen header", function() assert_works(build("cc", "c11", FROZEN)) end)

  for _, compiler in ipairs { "gcc", "clang" } do
    for _, standard in ipairs { "c99", "c11", "c++11" } do
      it(
        ("has a kernel.h that is clean and works as %s with %s #native"):format(standard, compiler),
        function() assert_works(build(compiler, standard, "engine/include")) end
      )
    end
  end
end)
