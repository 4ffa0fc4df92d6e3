// The page of `neap serve`. Each module takes charge of its part of index.html as it loads.
import "./downloads.js";
import "./entities.js";
import "./gestures.js";
import "./inspector.js";
import "./keys.js";
import "./metrics.js";
import "./problem.js";
import "./status.js";
import "./systems.js";
import "./transport.js";
import { poll, publish } from "./store.js";

publish();
poll();
