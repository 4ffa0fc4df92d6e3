-- Fails as it loads.
return function(world) world:component("Position", { x = "f33", y = "f32" }) end
