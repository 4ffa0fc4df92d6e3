-- The three calls of luasystem that busted makes, for the specs on Windows.
local C = require("neap.base.native").C

return { gettime = os.time, monotime = C.neap_bridge_now, sleep = C.neap_bridge_sleep }
