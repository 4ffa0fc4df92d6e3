-- Runs busted inside the neap program: `build/neap lua spec/run.lua [busted's arguments]`.
require "neap"
package.path = "./?/init.lua;" .. package.path
require "spec.support"
require "busted.runner" { standalone = false }
