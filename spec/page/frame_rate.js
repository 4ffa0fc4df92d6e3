// Measures the frames a second that the page shows of the fountain, at its own speed and at full speed. It talks to
// Chromium directly, since Playwright has the browser keep a copy of every reply, which nearly doubles a frame's cost.
//
//   node spec/page/frame_rate.js [OPTIONS OF NEAP SERVE]      once ./dev test page has installed the tools
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { CHROMIUM, eventually, FLAGS, ROOT, start } from "./harness.js";

const SETTLED_TICK = 300;
const SECONDS = 8;

const server = await start(["serve", `${ROOT}samples/fountain.lua`, ...process.argv.slice(2)]);
const profile = fs.mkdtempSync(`${os.tmpdir()}/neap-page-`);
const flags = ["--headless", "--remote-debugging-pipe", "--window-size=1440,1000", `--user-data-dir=${profile}`];
if (process.getuid?.() === 0) flags.push("--no-sandbox");
const browser = spawn(CHROMIUM, [...FLAGS, ...flags, "about:blank"], {
  stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
});

const waiting = [];
let unread = "";
browser.stdio[4].on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const { id, result } of messages.map((message) => JSON.parse(message))) waiting[id]?.(result);
});
const send = (method, params, sessionId) =>
  new Promise((resolve) => {
    browser.stdio[3].write(`${JSON.stringify({ id: waiting.push(resolve) - 1, method, params, sessionId })}\0`);
  });

try {
  const { targetId } = await send("Target.createTarget", { url: server.url });
  const { sessionId } = await send("Target.attachToTarget", { targetId, flatten: true });
  const evaluate = async (expression) =>
    (await send("Runtime.evaluate", { expression, returnByValue: true }, sessionId)).result.value;
  await eventually(async () => {
    if ((await evaluate(`window.tick?.value > ${SETTLED_TICK}`)) !== true)
      throw new Error("the fountain did not settle");
  });
  await evaluate(
    `var shown = []; addEventListener("frame", (it) => shown.push({ ...it.detail, at: it.timeStamp }), true)`,
  );
  for (const speed of [1, 0]) {
    await fetch(`${server.url}api/speed`, { method: "POST", body: JSON.stringify({ speed }) });
    await evaluate("shown.length = 0");
    await sleep(1000 * SECONDS);
    const shown = await evaluate("shown");
    const [first, last] = [shown[0], shown.at(-1)];
    const perSecond = (count) => ((1000 * count) / (last.at - first.at)).toFixed(1);
    console.log(
      `speed ${speed || "max"}: ${perSecond(shown.length - 1)} frames/s, ${perSecond(last.tick - first.tick)} ticks/s;`,
      `${last.drawn} of ${last.marks} marks at ${last.width}×${last.height}; load ${os.loadavg()[0]}`,
    );
  }
} finally {
  send("Browser.close");
  await Promise.all([server.stop(), once(browser, "exit")]);
  fs.rmSync(profile, { recursive: true, maxRetries: 5 });
}
