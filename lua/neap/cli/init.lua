local cli = {}

function cli.main(arguments)
  arg = { [-1] = arguments[0], [0] = arguments[2], unpack(arguments, 3) }
  assert(loadfile(arguments[2]))(unpack(arguments, 3))
  return 0
end

return cli
