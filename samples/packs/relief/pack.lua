-- The native task of terrain.lua.
return { name = "relief", version = "1.0.0", description = "Heights for a tile of terrain, from value noise." }
