function love.conf(settings)
  settings.window.title, settings.window.width, settings.window.height = "Fireflies", 960, 600
  settings.modules.audio, settings.modules.sound, settings.modules.physics = false, false, false
end
